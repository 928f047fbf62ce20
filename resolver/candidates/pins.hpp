#pragma once

#include "lockfiles/lock/lock.hpp"
#include "packages/sources.hpp"

namespace lockstep::resolver {

// The manifest's `[pypi-pins]` and `[conda-pins]`. An objection says why a pin rules a file out,
// and is "" if none does.

/// `projects` are those that the build installs.
std::string object_by_pins(const TargetSpec& spec, const conda::Record& record,
                           const std::vector<std::string>& projects);
std::string object_by_pins(const TargetSpec& spec, const std::string& project,
                           const pypi::Version& version, const pypi::IndexFile& file);

/// Whether a pin names this release, which admits it even if it is yanked or a pre-release.
bool is_pinned_release(const TargetSpec& spec, const std::string& project,
                       const pypi::Version& version);

/// Throws Error for a file whose hash, which its source did not list, is none of its pin's.
void check_pinned_hashes(const LockedTarget& target);

} // namespace lockstep::resolver
