#pragma once

#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"
#include "resolver/candidates/package.hpp"

#include <unordered_map>

namespace lockstep::resolver {

/// The ABI of a build of CPython; nothing for another implementation.
std::optional<PythonAbi> abi_of(const conda::Record& python);

/// The Pythons that one solve chooses among. They share an ABI, so they accept the same wheels,
/// but markers and Requires-Python can still tell their patch versions apart.
class PythonScope {
public:
    /// `positions` are candidates of `python` with that ABI; there is at least one.
    PythonScope(const TargetFacts& facts, const PythonAbi& abi, const Package& python,
                Positions positions);

    const PythonAbi& abi() const { return abi_; }
    const Positions& positions() const { return positions_; }
    const pypi::TagPriority& tags() const { return *tags_; }
    const WheelIndex::Tags& shared_tags() const { return tags_; }
    /// TagPriority::rank, remembered. `wheel_tags` must outlive the scope.
    std::optional<std::size_t> rank(std::string_view wheel_tags) const;
    const pypi::Version& newest() const { return releases_.front().version; }

    Positions allowed_by(const pypi::SpecifierSet& requires_python) const;
    /// Whether an index's Requires-Python allows any of them. An invalid one is ignored, as in pip.
    bool any_allowed_by(const std::string& requires_python) const;
    /// Those for which the marker is false.
    Positions failing(const pypi::Marker& marker, std::string_view extra) const;

private:
    struct Release {
        pypi::Version version;
        pypi::MarkerEnvironment environment;
        Positions positions;
    };

    PythonAbi abi_;
    Positions positions_;
    WheelIndex::Tags tags_;
    std::vector<Release> releases_;
    mutable std::unordered_map<std::string, bool> allowed_;
    mutable std::unordered_map<std::string_view, std::optional<std::size_t>> ranks_;
};

/// Whether a marker can come out differently between Pythons of one minor version.
bool depends_on_patch_version(const pypi::Marker& marker);

} // namespace lockstep::resolver
