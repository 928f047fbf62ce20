#pragma once

#include "base/io/files.hpp"
#include "base/os/process.hpp"
#include "base/reporter.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// The scripts that enable the Poplar SDK which a section's poptorch came from; none without
/// poptorch. The SDK is looked for at `POPLAR_SDK`, in the locked find-links folder and around one
/// that is enabled already, and known by the hash of its poptorch wheel. Throws Error if there is
/// only another SDK.
std::vector<fs::path> poplar_scripts(const LockedTarget& target, const fs::path& project_dir,
                                     const Variables& variables, Reporter& reporter);

} // namespace lockstep
