#pragma once

#include "install/build/project_walk.hpp"
#include "install/store/supply.hpp"

namespace lockstep {

/// All the inputs of one package's build.
struct BuildRecipe {
    const LockedTarget& target;
    const LockedPackage& package;
    BuildSettings settings{};
    bool editable = false;
    fs::path in_place{}; ///< an editable's folder
    FolderView view{};   ///< of a local folder
    std::optional<SystemPython> system_python{};
    bool has_locked_compiler = false;
    /// What the build starts from: those of the user's variables that it may see, and the target's.
    Variables variables{};
    /// A git repository whose tags decide the version, or empty.
    fs::path history{};
    /// Starts the names of the store entries that come of it: the source's anchor, then digests of
    /// how it is built and of the state of its files, with a `-` between them.
    std::string key{};

    /// The build environment as a section of its own.
    LockedTarget environment() const;
    /// Such as "`flame` 2.0".
    std::string subject() const;
};

/// Reads local folders and looks at the host's compilers, but runs no code of the package's.
BuildRecipe build_recipe(const LockedTarget& target, const LockedPackage& package,
                         const PackageSupply& supply);

/// Throws Error if building is forbidden, or if this machine cannot run the target.
void require_buildable(const LockedTarget& target, const LockedPackage& package,
                       const PackageSupply& supply);

/// The hash under which the store keeps a package and all that is made from it.
Sha256 store_anchor(const LockedPackage& package);

/// Names the user's variables that would steer this build under pip, and do not reach it.
void warn_of_unpassed_variables(const BuildRecipe& recipe, const PackageSupply& supply);

} // namespace lockstep
