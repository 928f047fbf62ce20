#pragma once

#include "install/environment/prefix.hpp"
#include "install/store/maintenance.hpp"

namespace lockstep {

std::set<Sha256> package_hashes(const LockedTarget& target);

/// Tells the cache that an environment uses it, and keeps prune_cache away from a section's
/// packages for as long as it lives. Does nothing in a cache that cannot be written.
class CacheUse {
public:
    CacheUse(const fs::path& cache_dir, const Prefix& prefix, const LockedTarget& target,
             Reporter& reporter);
    CacheUse(const CacheUse&) = delete;
    CacheUse& operator=(const CacheUse&) = delete;
    ~CacheUse();

private:
    fs::path pin_;
};

struct CacheUser {
    fs::path prefix;
    std::size_t generations = 0;
    std::set<Sha256> packages; ///< of all its generations
};

/// The environments that were installed from a cache and can be seen from here, sorted.
std::vector<CacheUser> cache_users(const fs::path& cache_dir);

/// What the whole cache takes, index replies included. Does not count packages.
StoreUsage cache_usage(const fs::path& cache_dir);

/// Removes the packages that no environment and no running install uses, and what fetching has
/// left behind. Gives what they took.
StoreUsage prune_cache(const fs::path& cache_dir, Reporter& reporter, StoreChange change);

} // namespace lockstep
