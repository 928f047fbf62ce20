#pragma once

#include "install/build/build_system.hpp"
#include "install/build/recipe.hpp"

namespace lockstep {

// Each of the following runs the package's code, in an environment of `package.build_packages()`
// with the target's `[build.NAME]` settings, and tells the reporter so. `target` is one that this
// machine can run; only its `spec` and `python` are read. `package.version` may be empty. Answers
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

/// Warns of the libraries that the wheel was linked against and that none of `packages` holds.
void warn_of_missing_libraries(const BuildRecipe& recipe,
                               const std::vector<StoredPackage>& packages,
                               const PackageSupply& supply);

} // namespace lockstep
