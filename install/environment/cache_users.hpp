#pragma once

#include "install/environment/prefix.hpp"
#include "install/store/maintenance.hpp"

namespace lockstep {

std::set<Sha256> package_hashes(const LockedTarget& target);

/// Tells the cache that an environment uses it, and keeps prune_cache away from a section's
/// packages for as long as it lives. Does nothing in a cache that cannot be written.
class CacheUse {
public:
    CacheUse(const Cache& cache, const Prefix& prefix, const LockedTarget& target,
             Reporter& reporter);
    CacheUse(const CacheUse&) = delete;
    CacheUse& operator=(const CacheUse&) = delete;
    ~CacheUse();

private:
    fs::path reservation_; ///< lists the packages, in `Cache::running_installs`
};

struct CacheUser {
    fs::path prefix;
    std::size_t generations = 0;
    std::set<Sha256> packages; ///< of all its generations
};

/// The environments that were installed from a cache and can be seen from here, sorted.
std::vector<CacheUser> cache_users(const Cache& cache);

/// Removes the packages that no environment and no running install uses, and what fetching has
/// left behind. Gives what they took.
CacheUsage prune_cache(const Cache& cache, Reporter& reporter, CacheChange change);

} // namespace lockstep
