#pragma once

// A tree from a section of a lock. This is where installing recurses: a source package is built in
// a tree of its build packages, which may be source packages themselves.

#include "install/tree/tree.hpp"

namespace lockstep {

/// Brings every package of a section into the store, fetching those that it lacks or holds damaged,
/// and gives them in the lock's order. A source package comes as the wheel built of it; without
/// one, a section of any platform works. Offline, throws one Error that lists all files that are
/// missing, those for builds included.
SuppliedPackages supply_packages(const LockedTarget& target, const PackageSupply& supply);

/// Those of the section's packages that supply_packages would neither fetch nor build.
std::vector<StoredPackage> packages_at_hand(const LockedTarget& target,
                                            const PackageSupply& supply);

/// The files that supply_packages would fetch, those for the builds that it needs included.
std::vector<LockedPackage> files_to_fetch(const LockedTarget& target, const PackageSupply& supply);

/// supply_packages, then fill_tree.
TreeSummary build_tree(const TreeRequest& request, const fs::path& destination, LinkMode link_mode,
                       const PackageSupply& supply);

struct BuildRecipe;
/// The same for the environment of a recipe. The build's own packages are copied, since it may
/// write to their files or to copies that have their modes. `lent_mode` is for what the project
/// lends.
void build_tools_tree(const BuildRecipe& recipe, const fs::path& prefix, LinkMode lent_mode,
                      const PackageSupply& supply);

} // namespace lockstep
