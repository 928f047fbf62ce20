#pragma once

#include "lockfiles/lock.hpp"

namespace lockstep::deploy {

// Container recipes that install a target from the project's lock. `base` names the image to
// start from, or is empty for one that suits the target. Each throws Error if none can.

std::string dockerfile(const LockedTarget& target, const std::string& base);
std::string apptainer_definition(const LockedTarget& target, const std::string& base);

/// Whether a recipe copies the project's whole folder, as it must when that is a package.
bool recipe_copies_project(const LockedTarget& target);

} // namespace lockstep::deploy
