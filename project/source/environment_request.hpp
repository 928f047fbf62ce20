#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Whether a package has one of these conda or project names, in its build environment too.
bool holds_any(const std::vector<LockedPackage>& packages, const std::vector<std::string>& names);

/// The section's packages of these names with all that they need, in the section's order.
std::vector<const LockedPackage*> with_dependencies(const LockedTarget& target,
                                                    const std::vector<std::string>& names);

/// The entry of this very file, commit or folder among `packages`, or null.
const LockedPackage* find_same_file(const std::vector<LockedPackage>& packages,
                                    const LockedPackage& package);

/// Whether two versions of a target would solve and run a package's build environment alike.
bool builds_alike(const TargetSpec& before, const TargetSpec& now, const LockedPackage& package);

/// What a build environment is solved from.
struct EnvironmentNeeds {
    std::vector<pypi::Requirement> pypi;
    std::vector<conda::MatchSpec> conda;
    std::vector<LockedPackage> fixed; ///< the target's own files, which it must hold
};

/// A target like `target` that asks for exactly those needs. `building` names the projects whose
/// builds wait for this one, which are therefore taken as wheels where there are any.
TargetSpec environment_spec(const TargetSpec& target, const EnvironmentNeeds& needs,
                            const std::vector<std::string>& building);

/// The pins for that solve: the fixed files, then `earlier`, then what the target's Python needs.
LockedTarget environment_pins(const LockedTarget& target, const TargetSpec& spec,
                              const EnvironmentNeeds& needs,
                              const std::vector<LockedPackage>& earlier);

} // namespace lockstep
