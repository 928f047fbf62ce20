#pragma once

#include "install/environment/footprint.hpp"
#include "install/environment/removal.hpp"
#include "install/installer.hpp"
#include "install/tree/activation.hpp"
#include "lockfiles/target_choice.hpp"
#include "project/locking.hpp"
#include "project/session.hpp"

namespace lockstep {

/// A lock that comes with all of its files, in place of a project and its sources.
class Delivery {
public:
    virtual ~Delivery() = default;
    virtual const Lock& lock() const = 0;
    /// What stands in for the `usual` sources of the one environment that is installed.
    virtual PackageSources& sources(PackageSources& usual, const Prefix& prefix) = 0;
};

/// Which environment is meant, and how far to trust the lock.
struct EnvironmentChoice {
    std::string target;  ///< empty for the best fit
    fs::path prefix;     ///< empty for `.lockstep/<target>` in the project
    bool locked = false; ///< never make a lock
    bool frozen = false; ///< nor read the manifest
};

/// A complete generation.
struct Environment {
    LockedTarget target;
    fs::path prefix;      ///< the symlink
    fs::path folder;      ///< the generation, which no later sync changes
    fs::path project_dir; ///< where the lock's relative paths start
};

struct SyncOptions {
    EnvironmentChoice choice;
    std::string python; ///< the system interpreter; empty for the last one, else one from PATH
    LinkMode link_mode = LinkMode::automatic;
    bool compile = false;
    bool slim = false;
    bool dry_run = false;
    Keep keep = Keep::rollback;
    Delivery* delivery = nullptr; ///< if there is one, the project only says where to install
};

struct SyncOutcome {
    Environment environment;
    TargetChoice choice;
    /// After a dry run, what would happen; its summary then counts only the downloads.
    InstallOutcome install;
    Collection collection;
    std::optional<Footprint> footprint; ///< only after a dry run
    bool delivered = false;             ///< what counts as downloaded came from a Delivery
};

/// Makes a prefix hold exactly the locked target with these options. Locks first if the project
/// has no lock. Throws Error with the code `stale_lock` if the target's section is out of date.
SyncOutcome sync_environment(const Project& project, const SyncOptions& options,
                             const Session& session);

/// Syncs if that is needed, with the options of the last sync.
SyncOutcome ensure_environment(const Project& project, const EnvironmentChoice& choice,
                               const Session& session, bool dry_run = false);
/// Whether the lock is fresh and is what the prefix holds. Looks at no installed file.
bool is_synced(const Project& project, EnvironmentChoice choice, const Session& session);
/// Whether ensure_environment would build a source package that is not a local folder.
bool sync_builds_others_source(const Project& project, const EnvironmentChoice& choice,
                               const Session& session);

/// The prefix that a choice means. Reads no more of the project than it takes to name the target.
Prefix chosen_prefix(const Project& project, const EnvironmentChoice& choice,
                     const Variables& variables);

/// Outside any project, the prefix that a choice means in the nearest `.lockstep` at or above
/// `start`, as an install from a pack leaves it. Nothing if there is no such environment.
std::optional<Prefix> delivered_prefix(const fs::path& start, const std::string& target,
                                       const Variables& variables);

} // namespace lockstep
