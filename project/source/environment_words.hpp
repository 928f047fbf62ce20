#pragma once

#include "base/error.hpp"
#include "project/source/environment_request.hpp"
#include "resolver/resolve.hpp"

namespace lockstep {

// Where a build environment meets the target's own packages, and what the user hears of that.

/// Adds torch to `locked` if the requirements ask for a torch like the target's, because an
/// extension works only with the torch that it was built against. Warns if they want another.
std::optional<Notice> match_torch(const LockedPackage& package,
                                  const std::vector<pypi::Requirement>& requirements,
                                  const LockedTarget& target, std::vector<std::string>& locked);

/// Lets the target's version of each `locked` project meet the requirements on it, with a warning
/// for each that it would not.
void yield_to_locked(const LockedPackage& package, std::vector<pypi::Requirement>& requirements,
                     const LockedTarget& target, const std::vector<std::string>& locked,
                     std::vector<Notice>& notices);

Error environment_conflict(const LockedPackage& package, const Conflict& conflict,
                           const EnvironmentNeeds& needs);

/// The failure for names in `locked` that the target does not hold.
Error not_in_target(const LockedPackage& package, const std::vector<std::string>& names,
                    const TargetSpec& spec);

/// Throws Error if the solve took another file in place of a fixed one.
void check_holds_fixed(const LockedTarget& environment, const EnvironmentNeeds& needs);

/// What the common backends ask for when they run, for a build whose backend cannot be asked.
std::vector<pypi::Requirement> usual_dynamic_needs(std::string_view backend,
                                                   const BuildSettings& settings);

/// Advice for a target's own packages, reworded for the build environment of `project`.
std::string advice_for_build(std::string_view hint, const std::string& project);

/// A failure to lock a source package, with why it was chosen and how to do without it.
/// `needed_by` is the project whose build needs it, or "".
Error source_failure(const Error& error, const LockedPackage& package, const Solution& solution,
                     const std::string& needed_by);

/// Throws Error if the package is among those that wait for its build, outermost first.
void check_no_cycle(const std::vector<const LockedPackage*>& waiting, const LockedPackage& package);

/// What the user has not yet heard from the target's own solve.
std::vector<Notice> environment_notices(const LockedPackage& package, const Solution& solution,
                                        const EnvironmentNeeds& needs);

} // namespace lockstep
