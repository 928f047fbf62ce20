#pragma once

#include "install/build/build_system.hpp"
#include "install/build/recipe.hpp"

namespace lockstep {

// Each of the following runs the package's code, in an environment of `package.build_packages()`
// with the target's `[build.NAME]` settings, and tells the reporter so. `target` is one that this
// machine can run, and lends it its tools. `package.version` may be empty. Answers
// are cached by all their inputs. A failure is an Error with the code `process` that shows the end
// of the log, its path and the likely cause.

/// What `get_requires_for_build_wheel`, or its twin for an editable, asks for.
std::vector<pypi::Requirement> dynamic_build_requirements(const LockedTarget& target,
                                                          const LockedPackage& package,
                                                          const PackageSupply& supply);

/// The text of the METADATA that the package's wheel will have.
std::string prepared_metadata(const LockedTarget& target, const LockedPackage& package,
                              const PackageSupply& supply);

/// Whether the cache has the recipe's wheel, so that neither source nor build tools are needed.
bool is_built(const BuildRecipe& recipe, const Cache& cache);

/// The recipe's wheel, unpacked in the store. Builds it if the cache lacks it.
StoredPackage store_built_package(const BuildRecipe& recipe, const PackageSupply& supply);

/// Unpacks a wheel that was built of `package` into the store's `entry`.
StoredPackage store_wheel_of(const LockedPackage& package, const fs::path& wheel,
                             const std::string& entry, const PackageSupply& supply);
/// The wheel of a package that store_built_package gave.
fs::path built_wheel_of(const StoredPackage& package, const Cache& cache);

/// The libraries of the build environment that a built wheel loads, each with its conda package.
std::map<std::string, std::string> linked_libraries(const BuildRecipe& recipe,
                                                    const PackageSupply& supply);

} // namespace lockstep
