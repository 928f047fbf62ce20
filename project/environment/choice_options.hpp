#pragma once

// The options of `sync` that choose link scripts, and among files that two packages install.

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Takes out the names that stand for no package of the section or its builds, and gives them.
std::vector<std::string> take_unknown_names(InstallChoices& choices, const LockedTarget& target);

/// `later` on top of `earlier`, whose order of preference stays unless `later` has another.
InstallChoices renewed_choices(const InstallChoices& earlier, const InstallChoices& later);

/// Throws Error if the options contradict each other, or name no package of the section.
void check_choices(InstallChoices choices, const LockedTarget& target);

} // namespace lockstep
