#pragma once

#include "base/error.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep {

/// Whether a package has one of these conda or project names, in its build environment too.
bool holds_any(const LockedPackage& package, const std::vector<std::string>& names);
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
struct BuildNeeds {
    std::vector<pypi::Requirement> pypi;
    std::vector<conda::MatchSpec> conda;
    std::vector<LockedPackage> fixed; ///< the target's own files, which it must hold
};

/// A target like `target` that asks for exactly those needs. `building` are the packages whose
/// builds wait for this one, which are therefore taken as wheels where there are any.
TargetSpec environment_spec(const TargetSpec& target, const BuildNeeds& needs,
                            const std::vector<const LockedPackage*>& building);

/// The preferences for that solve: the fixed files, then `earlier`, then what the target's Python
/// needs.
LockedTarget environment_preferences(const LockedTarget& target, const TargetSpec& spec,
                                     const BuildNeeds& needs,
                                     const std::vector<LockedPackage>& earlier);

/// Adds torch to `locked` if the requirements ask for a torch like the target's, because an
/// extension works only with the torch that it was built against. Warns if they want another.
std::optional<Diagnostic> match_torch(const LockedPackage& package,
                                      const std::vector<pypi::Requirement>& requirements,
                                      const LockedTarget& target, std::vector<std::string>& locked);

/// Lets the target's version of each `locked` project meet the requirements on it, with a warning
/// for each that it would not.
void yield_to_locked(const LockedPackage& package, std::vector<pypi::Requirement>& requirements,
                     const LockedTarget& target, const std::vector<std::string>& locked,
                     std::vector<Diagnostic>& diagnostics);

/// What the common backends ask for when they run, for a build whose backend cannot be asked.
std::vector<pypi::Requirement> usual_dynamic_needs(std::string_view backend,
                                                   const BuildSettings& settings);

/// The failure for a build environment without a solution.
Error environment_conflict(const LockedPackage& package, const Conflict& conflict,
                           const BuildNeeds& needs, const ManifestFile& manifest);

/// Throws Error if the solve took another file in place of a fixed one.
void check_holds_fixed(const LockedTarget& environment, const BuildNeeds& needs);

} // namespace lockstep
