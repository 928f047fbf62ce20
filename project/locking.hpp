#pragma once

#include "fetch/fetcher.hpp"
#include "project/project.hpp"

namespace lockstep {

struct LockOptions {
    std::string target; ///< the only target to solve; empty for all
    bool upgrade = false;
    std::vector<std::string> upgrade_packages;
};

struct LockOutcome {
    std::optional<Lock> previous;
    Lock lock;
    std::vector<std::string> solved; ///< the targets that were solved, not copied
    bool changed = false;
};

/// Works out the lock for a manifest, and writes nothing. Fresh sections of the project's lock are
/// copied and the others solved. Throws one Error that names every target without a solution.
LockOutcome plan_lock(const Project& project, const Manifest& manifest, const LockOptions& options,
                      Fetcher& fetcher, Reporter& reporter);

/// Replaces the project's lock, atomically, if the outcome changed it.
void save_lock(const Project& project, const LockOutcome& outcome);

/// Why the lock does not match the manifest, a phrase per reason. Empty when it is fresh.
/// `target` limits the check to one target unless it is empty.
std::vector<std::string> staleness(const Manifest& manifest, const Lock& lock,
                                   const std::string& target);

} // namespace lockstep
