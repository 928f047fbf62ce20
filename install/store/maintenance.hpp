#pragma once

#include "base/reporter.hpp"
#include "cache/upkeep.hpp"
#include "lockfiles/lock/lock.hpp"

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lockstep {

/// Counts everything in the package store, leftovers too. All zeros if there is no cache yet.
CacheUsage store_usage(const Cache& cache);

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
/// runs. build_tree does this too.
CacheUsage clear_store_leftovers(const Cache& cache, Reporter& reporter);

/// The store entry of each package's archive. A local folder gets a name that no entry has.
std::vector<std::string> entry_names(const std::vector<LockedPackage>& packages);

/// The packages of a section that an install would fetch: those that the cache lacks or holds with
/// a missing or changed file. In the lock's order.
std::vector<const LockedPackage*> uncached_packages(const Cache& cache, const LockedTarget& target);

} // namespace lockstep
