#pragma once

#include "install/build/recipe.hpp"
#include "install/store/supply.hpp"

namespace lockstep {

/// Whether the cache has the recipe's wheel, so that neither source nor build tools are needed.
bool is_built(const BuildRecipe& recipe, const Cache& cache);

/// The recipe's wheel, unpacked in the store. Builds it if the cache lacks it.
StoredPackage store_built_package(const BuildRecipe& recipe, const PackageSupply& supply);

/// Warns of the libraries that the wheel was linked against and that none of `packages` holds.
void warn_of_missing_libraries(const BuildRecipe& recipe,
                               const std::vector<StoredPackage>& packages,
                               const PackageSupply& supply);

} // namespace lockstep
