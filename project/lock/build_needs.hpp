#pragma once

#include "base/error.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep {

/// Whether an environment can hold only one of the two.
bool takes_same_place(const LockedPackage& a, const LockedPackage& b);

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

/// What the common backends ask for when they run, for a build whose backend cannot be asked.
std::vector<pypi::Requirement> usual_dynamic_needs(std::string_view backend,
                                                   const BuildSettings& settings);

/// Why the target cannot be locked, if one of its source packages would be built with another
/// release of torch than it runs with.
std::optional<Conflict> built_with_other_torch(const LockedTarget& target);

/// What the build environment of one of a target's source packages is solved from.
class BuildNeeds {
public:
    /// Starts from the package's `[build-system]` requirements and the target's `[build.NAME]`.
    BuildNeeds(const LockedPackage& package, const LockedTarget& target,
               std::vector<pypi::Requirement> declared, std::vector<Diagnostic>& diagnostics);
    /// Adds what the backend asks for.
    void add(std::vector<pypi::Requirement> more, std::vector<Diagnostic>& diagnostics);

    std::vector<std::string> locked;  ///< the names that it takes from the target
    std::vector<LockedPackage> fixed; ///< the target's files for those, which the caller sets

    /// A section whose spec asks for exactly these needs, and whose packages are the preferences:
    /// the fixed files, then `earlier`, then the target's Python and tools. `building` are the
    /// packages whose builds wait for this one, which are taken as wheels where there are any.
    LockedTarget start(const std::vector<const LockedPackage*>& building,
                       const std::vector<LockedPackage>& earlier) const;
    Error failure(const Conflict& conflict) const;
    /// Throws Error if the solve took another file in place of a fixed one.
    void check_held(const LockedTarget& environment) const;

private:
    void match_torch();
    void yield_to_locked(std::vector<pypi::Requirement>& requirements,
                         std::vector<Diagnostic>& diagnostics) const;

    const LockedPackage& package_;
    const LockedTarget& target_;
    const BuildSettings& settings_ = target_.spec.build_of(package_.name);
    std::vector<pypi::Requirement> pypi_;
};

} // namespace lockstep
