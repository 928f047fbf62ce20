#include "base/text.hpp"
#include "install/plan/parts.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <map>

namespace lockstep {
namespace {

/// The name that a MatchSpec of repodata or a PEP 508 requirement starts with.
std::string leading_name(std::string_view spec) {
    const auto* end = std::find_if(spec.begin(), spec.end(), [](char c) {
        return !is_alphanumeric(c) && c != '-' && c != '_' && c != '.';
    });
    return {spec.begin(), end};
}

} // namespace

std::vector<StoredPackage> in_dependency_order(std::vector<StoredPackage> packages) {
    using Key = std::pair<Ecosystem, std::string>;
    std::map<Key, StoredPackage> left;
    for (StoredPackage& package : packages) {
        const Key key(package.locked->ecosystem(), package.locked->name);
        left.emplace(key, std::move(package));
    }
    std::vector<StoredPackage> sorted;
    const std::function<void(Key)> visit = [&](const Key& key) {
        const auto node = left.extract(key);
        if (node.empty()) {
            return;
        }
        const LockedPackage& locked = *node.mapped().locked;
        if (const LockedConda* build = locked.conda()) {
            for (const LockedMatchSpec& spec : build->depends) {
                // Python and pip may depend on each other; pip then comes second.
                if (const std::string name = leading_name(spec.str());
                    locked.name != "python" || name != "pip") {
                    visit({Ecosystem::conda, name});
                }
            }
        } else {
            for (const LockedRequirement& requirement : locked.requirements) {
                visit({Ecosystem::pypi, pypi::normalize_name(leading_name(requirement.str()))});
            }
        }
        sorted.push_back(std::move(node.mapped()));
    };
    visit({Ecosystem::conda, "python"});
    while (!left.empty()) {
        visit(left.begin()->first);
    }
    return sorted;
}

} // namespace lockstep
