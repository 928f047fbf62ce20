#pragma once

// Locking turns a manifest into a lock. `plan_lock` copies the sections that are still fresh, and
// solving.cpp solves the other targets side by side, and again where aligning them takes that. The
// solve of one target nests six retry loops, from the outermost to the innermost:
//
//   1. Source metadata (target_locker.cpp). A solve takes a source package without static metadata
//      to need nothing. Its backend is then asked, and the target is solved again with the answer.
//   2. Torch's source (resolver/torch/source_choice.cpp). One solve without torch, and if that
//      needs torch, one for each index or channel that may have the target's build.
//   3. Python's ABI (resolver/resolve.cpp). The newest first; an older one if that has no solution,
//      or spares builds from source.
//   4. Old sdists (resolver/solve/old_sdists.cpp). Again without them if the solution has any, and
//      with them if that fails.
//   5. Origins (resolver/solve/attempt.cpp). Again if a solve that failed has met a new direct URL,
//      or the solution took a URL or a conda build that it had no right to.
//   6. Loading (resolver/solve/search.cpp). Solve, load the metadata of what was chosen, and solve
//      again until nothing changes.
//
// Loop 1 also solves each source package's build environment, which runs all six loops in turn.
// It uses source_catalog to fetch and read source packages, folder_metadata for what their files
// say, backend_runner for what only their code can say, and build_needs for the nested request.
//
// After a merge, and for `--upgrade-package NAME==VERSION`, resolver/keep/ repeats all of that to
// win back versions. conflicted_lock finds a merge's sides, and lock_merge joins them.

#include "project/lock/lock_merge.hpp"
#include "project/project.hpp"
#include "project/session.hpp"
#include "resolver/align/align.hpp"

namespace lockstep {

struct LockOptions {
    std::string target; ///< the only target to solve; empty for all
    bool upgrade = false;
    std::vector<std::string> upgrade_packages; ///< as typed: names, perhaps with versions
    bool align = false;   ///< move locked versions to remove the differences between targets
    std::string python{}; ///< runs backends for `interpreter = "system"`; empty to search PATH
};

struct LockOutcome {
    std::optional<Lock> previous; ///< after a merge, our side
    Lock lock;
    std::vector<std::string> solved; ///< the targets that were solved, not copied
    AlignmentReport alignment;
    bool changed = false;
    std::optional<MergeReport> merge{}; ///< nothing unless the lock was in conflict
};

/// A request that has only what `upgrade_packages` asks for. Throws a usage Error.
ResolveRequest upgrades_of(const LockOptions& options);

/// Works out the lock for a manifest, and writes nothing. Fresh sections of the project's lock are
/// copied and the others solved. A lock that is in conflict is merged, in all its targets. Throws
/// one Error that names every target without a solution.
LockOutcome plan_lock(const Project& project, const Manifest& manifest, const LockOptions& options,
                      const Session& session);

/// Replaces the project's lock, atomically, if the outcome changed it and this is no dry run.
void save_lock(const Project& project, const LockOutcome& outcome, const Session& session);

/// A phrase for each local folder of the section whose metadata is no longer what was locked.
std::vector<std::string> folder_changes(const Project& project, const LockedTarget& locked,
                                        const Session& session);

/// Why the lock does not match the manifest, a phrase per reason. Empty when it is fresh.
/// `target` limits the check to one target unless it is empty. Nothing is fetched, and the
/// session's fetcher is made only to find a local folder.
std::vector<std::string> staleness(const Project& project, const Manifest& manifest,
                                   const Lock& lock, const std::string& target,
                                   const Session& session);

/// `lockstep lock`, for the session's target or for all.
LockOutcome lock_project(LockOptions options, Session& session);

/// `lockstep lock --check`. Throws Error with the code `stale_lock` if the lock is out of date.
LockOutcome check_project_lock(const LockOptions& options, const Session& session);

} // namespace lockstep
