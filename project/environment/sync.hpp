#pragma once

#include "install/environment/footprint.hpp"
#include "install/environment/removal.hpp"
#include "install/installer.hpp"
#include "install/tree/activation.hpp"
#include "project/environment/choice.hpp"

namespace lockstep {

/// The generation in a single file that a tree on this machine was unpacked from.
struct CopyOrigin {
    fs::path generation;
    std::optional<fs::path> stage_folder;
};

/// A complete generation.
struct Environment {
    LockedTarget target;
    fs::path prefix;                    ///< the symlink
    fs::path folder;                    ///< the generation, which no later sync changes
    fs::path project_dir;               ///< where the lock's relative paths start
    std::optional<std::string> aside{}; ///< the group options for which it stands aside
    bool is_single_file = false;        ///< so that `folder` is no tree; see `unpacked`
    std::optional<CopyOrigin> copy_of{};

    Prefix own_prefix() const { return aside ? Prefix(prefix).aside(*aside) : Prefix(prefix); }
};

struct SyncOptions {
    EnvironmentChoice choice;
    fs::path pack;      ///< if there is one, the project only says where to install
    std::string python; ///< the system interpreter; empty for the last one, else one from PATH
    LinkMode link_mode = LinkMode::automatic;
    bool compile = false;
    bool slim = false;
    bool no_editable = false;
    InstallChoices choices; ///< on top of those that earlier syncs of the prefix were given
    bool clean = false;     ///< also remove the previous generation, unless it is in use
    bool force = false;     ///< with `clean`, also those that may be in use elsewhere
};

struct SyncOutcome {
    Environment environment;
    TargetChoice choice;
    /// After a dry run, what would happen; its summary then counts only the downloads.
    InstallOutcome install;
    Collection collection;
    std::optional<Footprint> footprint; ///< only after a dry run
    bool compiles = false;              ///< the environment gets bytecode
    bool from_pack = false;             ///< what counts as downloaded came from a pack
};

/// `lockstep sync`: makes a prefix hold exactly the locked target with these options. Locks first
/// if the project has no lock. Throws Error with the code `stale_lock` if the section is out of
/// date.
SyncOutcome sync_environment(SyncOptions options, const Session& session);

/// Before a program starts: syncs if that is needed, with the options of the last sync.
SyncOutcome ensure_environment(const Project& project, const EnvironmentChoice& choice,
                               const Session& session);
/// Whether the lock is fresh and is what the prefix holds. Looks at no installed file.
bool is_synced(const Project& project, EnvironmentChoice choice, const Session& session);
/// Whether ensure_environment would build a source package that is not a local folder.
bool sync_builds_others_source(const Project& project, const EnvironmentChoice& choice,
                               const Session& session);

} // namespace lockstep
