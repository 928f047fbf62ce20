#pragma once

#include "cache/cache.hpp"

#include <cstdint>
#include <set>

namespace lockstep {

/// What a part of the cache takes, or what pruning it frees.
struct CacheUsage {
    std::uint64_t packages = 0; ///< counted only by the store
    std::uint64_t bytes = 0;
    std::uint64_t inodes = 0;

    CacheUsage& operator+=(const CacheUsage& other);
};

enum class CacheChange { apply, dry_run };

/// Measures a file or a tree, which may be absent or vanishing meanwhile.
CacheUsage usage_of(const fs::path& path);
/// The same for what a folder holds, without the folder itself.
CacheUsage usage_inside(const fs::path& folder);
/// What git repositories, logs and build folders take. Sources and wheels are in the store.
CacheUsage build_files_usage(const Cache& cache);

/// Removes the downloads that locking kept for an install that never took them, but for those in
/// `wanted`; replies that have been out of date for a month; and the drafts of killed runs.
CacheUsage prune_fetched_files(const Cache& cache, const std::set<Sha256>& wanted,
                               CacheChange change);
/// Removes only those drafts.
CacheUsage prune_old_drafts(const Cache& cache, CacheChange change);

/// Removes the git repositories that are not in use, the folders of killed builds, and the logs
/// unless a build is running.
CacheUsage prune_build_files(const Cache& cache, CacheChange change);
/// Removes only the folders of killed builds.
void clear_killed_builds(const Cache& cache);

} // namespace lockstep
