#pragma once

#include "install/build/build_tree.hpp"

namespace lockstep {

/// What a generation would take, without bytecode and what link scripts write.
struct Footprint {
    std::uint64_t bytes = 0;  ///< of the packages' files and records
    std::uint64_t inodes = 0; ///< every file, link and folder, lockstep's own included
    /// Those of the inodes that a hard link to the cache cannot save.
    std::uint64_t own_inodes = 0;
    /// The packages that are left out of these figures, since their files are not yet known.
    std::size_t uncounted_packages = 0;
};

/// Plans the tree from what the cache holds. Fetches and writes nothing. If the cache holds every
/// package, throws what an install would for packages that do not fit together.
Footprint footprint_of(const TreeRequest& request, const PackageSupply& supply);

} // namespace lockstep
