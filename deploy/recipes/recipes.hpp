#pragma once

#include "base/io/files.hpp"
#include "base/reporter.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep::deploy {

// Container recipes that install a target from the lock in `project`. `base` names the image to
// start from, or is empty for one that suits the target. Each throws Error if none can. `target` is
// the part that `sync` installs with the options `groups`.

std::string dockerfile(const LockedTarget& target, const std::string& groups,
                       const std::string& base, const fs::path& project, Reporter& reporter);
std::string apptainer_definition(const LockedTarget& target, const std::string& groups,
                                 const std::string& base, const fs::path& project,
                                 Reporter& reporter);

} // namespace lockstep::deploy
