#pragma once

// What must hold of a built wheel, also of one from the cache. Each `require` throws an Error that
// has the line which settles the matter.

#include "base/diagnostic.hpp"
#include "install/build/recipe.hpp"

namespace lockstep {

/// Names the files of a source or a wheel that are pointers of Git LFS, unless the manifest says
/// that they are to stay so.
std::optional<Diagnostic> lfs_pointers_in(const StoredPackage& files, const LockedTarget& target,
                                          const LockedPackage& package);
void require_no_lfs_pointers(const StoredPackage& files, const LockedTarget& target,
                             const LockedPackage& package);

/// The lock may rest on what the package said for another target, or before its checkout was
/// edited. `section` is what the wheel is installed with.
void require_locked_metadata(const BuildRecipe& recipe, const StoredPackage& wheel,
                             const std::vector<StoredPackage>& section);

/// `libraries` gives the conda package of each library that the wheel was linked against.
void require_libraries(const BuildRecipe& recipe,
                       const std::map<std::string, std::string>& libraries,
                       const std::vector<StoredPackage>& section, Reporter& reporter);

/// How to replace metadata that the lock took from another target.
std::string own_metadata_hint(const LockedTarget& target);

} // namespace lockstep
