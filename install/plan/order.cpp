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

class Sorter {
public:
    explicit Sorter(std::vector<StoredPackage> packages)
        : packages_(std::move(packages)), visited_(packages_.size()) {
        for (std::size_t i = 0; i < packages_.size(); ++i) {
            const LockedPackage& locked = *packages_[i].locked;
            (locked.is_conda() ? conda_ : wheels_).emplace(locked.name, i);
        }
    }

    std::vector<StoredPackage> sorted() && {
        // Python and pip may depend on each other; pip then comes second.
        visit_named(conda_, "python");
        for (const Names* names : {&conda_, &wheels_}) {
            for (const auto& [name, index] : *names) {
                visit(index);
            }
        }
        return std::move(sorted_);
    }

private:
    using Names = std::map<std::string, std::size_t, std::less<>>;

    void visit_named(const Names& names, const std::string& name) {
        if (const auto found = names.find(name); found != names.end()) {
            visit(found->second);
        }
    }

    void visit(std::size_t index) {
        if (visited_[index]) {
            return;
        }
        visited_[index] = true;
        const LockedPackage& locked = *packages_[index].locked;
        if (locked.is_conda()) {
            for (const LockedMatchSpec& spec : locked.conda()->depends) {
                if (const std::string name = leading_name(spec.str());
                    locked.name != "python" || name != "pip") {
                    visit_named(conda_, name);
                }
            }
        } else {
            for (const LockedRequirement& requirement : locked.requirements) {
                visit_named(wheels_, pypi::normalize_name(leading_name(requirement.str())));
            }
        }
        sorted_.push_back(std::move(packages_[index]));
    }

    std::vector<StoredPackage> packages_;
    std::vector<bool> visited_;
    Names conda_;
    Names wheels_;
    std::vector<StoredPackage> sorted_;
};

} // namespace

std::vector<StoredPackage> in_dependency_order(std::vector<StoredPackage> packages) {
    return Sorter(std::move(packages)).sorted();
}

} // namespace lockstep
