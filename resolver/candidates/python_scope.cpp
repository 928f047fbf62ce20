#include "resolver/candidates/python_scope.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "resolver/candidates/rules.hpp"

namespace lockstep::resolver {

std::optional<PythonAbi> abi_of(const conda::Record& python) {
    const auto release = project_version(python.version).release();
    const auto built_as = [&](std::string_view word) {
        return python.build.find(word) != std::string::npos;
    };
    if (release.size() < 2 || built_as("pypy") || built_as("graalpy")) {
        return std::nullopt;
    }
    return PythonAbi{{static_cast<unsigned>(release[0]), static_cast<unsigned>(release[1])},
                     built_as("cp3") && python.build.ends_with('t')};
}

PythonScope::PythonScope(const TargetFacts& facts, const PythonAbi& abi, const Package& python,
                         Positions positions)
    : abi_(abi), positions_(std::move(positions)),
      tags_(std::make_shared<pypi::TagPriority>(accepted_tags(facts, abi))) {
    for (const std::size_t position : positions_) {
        const pypi::Version version =
            project_version(python.candidates[position].record()->version);
        if (releases_.empty() || releases_.back().version != version) {
            releases_.push_back({version, marker_environment(facts, version), {}});
        }
        releases_.back().positions.push_back(position);
    }
}

std::optional<std::size_t> PythonScope::rank(std::string_view wheel_tags) const {
    const auto [entry, added] = ranks_.try_emplace(wheel_tags);
    return added ? entry->second = tags_->rank(wheel_tags) : entry->second;
}

Positions PythonScope::allowed_by(const pypi::SpecifierSet& requires_python) const {
    Positions allowed;
    for (const Release& release : releases_) {
        if (requires_python.contains(release.version)) {
            append_all(allowed, release.positions);
        }
    }
    return allowed;
}

bool PythonScope::any_allowed_by(const std::string& requires_python) const {
    const auto [entry, added] = allowed_.try_emplace(requires_python, true);
    if (added) {
        try {
            entry->second =
                !allowed_by(pypi::SpecifierSet::parse(requires_python, pypi::Strictness::lenient))
                     .empty();
        } catch (const Error&) {
            return true;
        }
    }
    return entry->second;
}

Positions PythonScope::failing(const pypi::Marker& marker, std::string_view extra) const {
    if (!depends_on_patch_version(marker)) {
        return marker.evaluate(releases_.front().environment, extra) ? Positions() : positions_;
    }
    Positions failing;
    for (const Release& release : releases_) {
        if (!marker.evaluate(release.environment, extra)) {
            append_all(failing, release.positions);
        }
    }
    return failing;
}

bool depends_on_patch_version(const pypi::Marker& marker) {
    return marker.mentions("python_full_version") || marker.mentions("implementation_version");
}

} // namespace lockstep::resolver
