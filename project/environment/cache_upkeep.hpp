#pragma once

#include "install/environment/cache_users.hpp"
#include "project/session.hpp"

namespace lockstep {

struct SharedCacheState {
    fs::path folder;
    std::size_t packages = 0;
    std::string problem; ///< why it cannot be used, or ""
};

struct CacheOverview {
    CacheUsage stored;
    CacheUsage total;
    CacheUsage fetched;
    CacheUsage built;
    CacheUsage unused; ///< what pruning would free
    std::vector<CacheUser> users;
    std::vector<SharedCacheState> shared;
};

CacheOverview survey_cache(const Session& session);
/// Hashes every stored file, and removes the damaged packages.
StoreCheck check_cache(const Session& session);
/// Removes all that no environment, install or job uses, and gives what it took.
CacheUsage prune_unused(const Session& session);

} // namespace lockstep
