#pragma once

#include "lockfiles/lock/selection.hpp"
#include "lockfiles/target_choice.hpp"
#include "project/environment/places.hpp"

namespace lockstep {

/// How far to trust the lock.
struct LockTrust {
    bool locked = false;        ///< never make a lock
    bool frozen = false;        ///< nor read the manifest
    bool waits = true;          ///< for a command that is rewriting the two, if they do not match
    bool is_just_found = false; ///< the project, so that Project::manifest_as_found will do

    /// A lock that travelled alone has nothing to be stale against.
    LockTrust or_frozen_without_manifest(const Project& project) const {
        return {locked, frozen || !project.has_manifest(), waits, is_just_found};
    }
};

/// Which environment of the session's target is meant.
struct EnvironmentChoice {
    fs::path prefix; ///< empty for `.lockstep/<target>` in the project
    LockTrust trust;
    bool no_sync = false; ///< use it as it is
    fs::path image;       ///< a squashfs or SIF file that takes its place; may be empty
    GroupChoice groups{};
    /// Whether the prefix is to hold those groups from now on. If not, and it holds others, the
    /// environment stands aside.
    bool sets_groups = false;
    /// Whether a look of the last day will do in place of one now; see daily_look.hpp.
    bool looks_daily = false;
};

struct ChosenTarget {
    TargetChoice choice;
    LockedTarget target;
    bool has_default_groups = true;               ///< whether the choice of groups came to those
    std::optional<PlacementSettings> placement{}; ///< if the manifest was read
};

/// The groups whose packages are meant; nothing for the whole section.
using GroupsOrAll = std::optional<GroupChoice>;

/// Chooses the target called `requested` or, if that is empty, the best fit, and reads its section
/// alone, which must be fresh. Makes the project's first lock where `trust` allows that. `python`
/// is the system interpreter with which that may run a source package's code; empty to search PATH.
/// `on_choice` learns the target's name before its section is read, where the manifest gives it.
ChosenTarget choose_locked_target(const Project& project, const std::string& requested,
                                  LockTrust trust, const Session& session,
                                  const GroupsOrAll& groups = {}, const std::string& python = "",
                                  const std::function<void(const std::string&)>& on_choice = {});

/// The fresh sections of the targets with these names, sorted and each once; without names, of all
/// that are for Linux. Throws Error for a target that lockstep cannot install anywhere.
std::vector<LockedTarget> choose_locked_targets(const Project& project,
                                                std::vector<std::string> names, LockTrust trust,
                                                const Session& session,
                                                const GroupsOrAll& groups = {});

/// The target called `requested` or, if that is empty, the best fit.
ChosenTarget choose_in_lock(const Lock& lock, const std::string& requested,
                            const Variables& variables, const GroupsOrAll& groups = {});

/// The session's target among the manifest's, or the lock's if there is no manifest.
std::string choose_target_name(const Project& project, LockTrust trust, const Session& session);

/// Throws Error if the target's programs cannot start on this machine.
void check_can_start(TargetSpec spec, const Variables& variables);

/// The prefix that a choice means. Reads no more of the project than it takes to name the target.
Prefix chosen_prefix(const Project& project, const EnvironmentChoice& choice,
                     const Session& session);
/// The same, from the current folder. Outside any project it may also be the environment that
/// `sync --from` left in the nearest `.lockstep`.
Prefix installed_prefix(const EnvironmentChoice& choice, const Session& session);
/// `lockstep COMMAND`, with this `--prefix` and the session's `--target`.
std::string command_for_same_environment(std::string command, const fs::path& prefix,
                                         const Session& session);

} // namespace lockstep
