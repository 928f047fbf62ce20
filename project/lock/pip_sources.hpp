#pragma once

#include "project/lock/locking.hpp"

namespace lockstep {

/// A lock follows the manifest alone, so the further sources that pip or uv has on this machine
/// supply nothing. Throws Error if one of them holds a project that `outcome` takes from `pypi`
/// and `earlier` did not, which may then be a stranger's namesake. The hint has the lines that
/// settle it.
void check_pip_sources(const LockOutcome& outcome, const Lock& earlier, const Project& project,
                       const Manifest& manifest, const Session& session);

} // namespace lockstep
