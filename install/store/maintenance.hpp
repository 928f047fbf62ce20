#pragma once

#include "base/reporter.hpp"
#include "cache/upkeep.hpp"
#include "install/store/supply.hpp"

#include <set>

namespace lockstep {

/// Counts everything in the package store, leftovers too. All zeros if there is no cache yet.
CacheUsage store_usage(const Cache& cache);
/// Looks at names only, so it is quick for a store of any size.
std::size_t count_stored_packages(const Cache& cache);

struct DamagedPackage {
    Sha256 sha256;
    std::string file;    ///< the archive's name; empty if the damage hides it
    std::string problem; ///< the first that was found, such as "`lib/core.py` has changed"
};

struct StoreCheck {
    std::uint64_t packages = 0; ///< how many were checked
    std::uint64_t bytes = 0;
    std::vector<DamagedPackage> damaged; ///< sorted by hash
};

/// Hashes every file of the stored packages, or of those in `only`, on all cores, and evicts the
/// damaged packages, so that the next install fetches them again.
StoreCheck check_store(const Cache& cache, const std::optional<std::set<Sha256>>& only,
                       Reporter& reporter, CacheChange change = CacheChange::apply);

/// Removes this user's packages but those in `keep`, and gives what they took. Installed trees stay
/// whole.
CacheUsage prune_store(const Cache& cache, const std::set<Sha256>& keep, Reporter& reporter,
                       CacheChange change = CacheChange::apply);

/// Removes what killed runs left half unpacked, and gives what it took. Spares the work of live
/// runs. store_packages does this too.
CacheUsage clear_store_leftovers(const Cache& cache, Reporter& reporter);

} // namespace lockstep
