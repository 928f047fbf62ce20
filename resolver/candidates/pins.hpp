#pragma once

#include "lockfiles/lock/lock.hpp"
#include "packages/sources.hpp"

namespace lockstep::resolver {

// The manifest's `[pypi-pins]` and `[conda-pins]`. An objection says why a pin rules a file out,
// and is "" if none does.

/// `project` is the one that the build installs, or "".
std::string object_by_pins(const TargetSpec& spec, const conda::Record& record,
                           const std::string& project);
std::string object_by_pins(const TargetSpec& spec, const std::string& project,
                           const pypi::Version& version, const pypi::IndexFile& file);

/// Whether a pin names this release, which admits it even if it is yanked or a pre-release.
bool is_pinned_release(const TargetSpec& spec, const std::string& project,
                       const pypi::Version& version);

/// Throws Error for a file whose hash, which its source did not list, is none of its pin's.
void check_pinned_hashes(const LockedTarget& target);

} // namespace lockstep::resolver
