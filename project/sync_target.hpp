#pragma once

#include "project/sync.hpp"

namespace lockstep {

struct ChosenTarget {
    TargetChoice choice;
    LockedTarget target;
};

/// Chooses a target and reads its section alone, which must be fresh. Makes the project's first
/// lock where the choice allows that, and saves it unless this is a dry run. `python` is the system
/// interpreter with which that may run a source package's code; empty to search PATH.
/// `on_choice` learns the target's name before its section is read, where the manifest gives it.
ChosenTarget choose_locked_target(const Project& project, const EnvironmentChoice& choice,
                                  bool dry_run, const Session& session,
                                  const std::string& python = "",
                                  const std::function<void(const std::string&)>& on_choice = {});

/// The fresh sections of the targets with these names, sorted and each once; without names, of all
/// that are for Linux. Throws Error for a target that lockstep cannot install anywhere.
std::vector<LockedTarget> choose_locked_targets(const Project& project,
                                                std::vector<std::string> names,
                                                EnvironmentChoice choice, bool dry_run,
                                                const Session& session);

/// The target called `requested` or, if that is empty, the best fit.
ChosenTarget choose_in_lock(const Lock& lock, const std::string& requested,
                            const Variables& variables);

/// Chooses among the manifest's targets, or the lock's if there is no manifest.
std::string choose_target_name(const Project& project, const EnvironmentChoice& choice,
                               const Variables& variables);

/// The project's `.lockstep`.
fs::path environments_folder(const Project& project);
Prefix prefix_for(const Project& project, const EnvironmentChoice& choice,
                  const std::string& target);
/// Where the relative paths of an environment's own lock are taken to start: in the project around
/// the prefix, else in the one around the current folder, else in the current folder.
fs::path project_dir_of(const Prefix& prefix);

} // namespace lockstep
