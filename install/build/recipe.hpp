#pragma once

#include "install/build/project_walk.hpp"
#include "install/store/supply.hpp"

#include <array>
#include <map>

namespace lockstep {

/// All the inputs of one package's build.
struct BuildRecipe {
    const LockedTarget& target;
    const LockedPackage& package;
    BuildSettings settings{};
    bool editable = false;
    fs::path in_place{}; ///< an editable's folder, unless it is built in a copy
    FolderView view{};   ///< of a local folder
    std::optional<SystemPython> system_python{};
    std::vector<const LockedPackage*> lent{}; ///< see project_tools
    bool has_locked_compiler = false;         ///< among its own packages
    bool needs_modules = true; ///< false for a lock, which may be made far from the cluster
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

/// A lock asks the commit of an editable git source, and an install builds its checkout.
enum class RecipeUse { lock, install };

/// Reads local folders and looks at the host's compilers, but runs no code of the package's.
BuildRecipe build_recipe(const LockedTarget& target, const LockedPackage& package,
                         const PackageSupply& supply, RecipeUse use = RecipeUse::install);

/// A digest of the value of each of the user's variables that the section's builds read through
/// `${NAME}`. One that is unset keeps its mark in `last`, since only a build needs it to be set.
/// Under `modules` are the full names of the modules that the builds get.
std::map<std::string, std::string>
build_variable_marks(const LockedTarget& target, const Variables& inherited,
                     const std::map<std::string, std::string>& last);

/// The variables that tell a build how many jobs to run.
inline constexpr std::array job_count_variables{"MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL",
                                                "CARGO_BUILD_JOBS", "NPY_NUM_BUILD_JOBS",
                                                "CPU_COUNT"};

/// Throws Error if building is forbidden, or if this machine cannot run the target.
void require_buildable(const LockedTarget& target, const LockedPackage& package,
                       const PackageSupply& supply);

/// The hash under which the store keeps a package and all that is made from it.
Sha256 store_anchor(const LockedPackage& package);

/// Names the user's variables that would steer this build under pip, and do not reach it.
void warn_of_unpassed_variables(const BuildRecipe& recipe, const PackageSupply& supply);

} // namespace lockstep
