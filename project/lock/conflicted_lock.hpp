#pragma once

#include "base/variables.hpp"
#include "lockfiles/lock/sides.hpp"
#include "project/project.hpp"

namespace lockstep {

/// A project's lock as locking finds it. At most one member is set.
struct FoundLock {
    std::optional<Lock> lock;
    std::optional<MergeSides> sides; ///< if a merge has left it in conflict, or has garbled it
};

/// The sides come from git, which is only read: from its index, and once the file has been added or
/// committed, from the commits that were merged. Where git has none, they are what the conflict
/// markers show. Throws Error for a damaged lock whose sides cannot be had.
FoundLock find_lock(const Project& project, const Variables& variables);

/// Whether the project's `lock`, which can be read, is still only our side of a conflict.
bool awaits_merge(const Project& project, const Lock& lock, const Variables& variables);

/// Whether the lock has conflict markers.
bool shows_conflict(const Project& project);

} // namespace lockstep
