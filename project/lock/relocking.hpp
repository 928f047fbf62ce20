#pragma once

#include "project/lock/locking.hpp"

namespace lockstep {

struct Upgrades {
    bool all = false;
    std::vector<std::string> packages;
};

/// `lockstep lock`, for the session's target or for all.
LockOutcome lock_project(const Upgrades& upgrades, Session& session);

/// `lockstep lock --check`. Throws Error with the code `stale_lock` if the lock is out of date.
LockOutcome check_project_lock(const Upgrades& upgrades, const Session& session);

} // namespace lockstep
