#pragma once

#include "project/sync.hpp"

namespace lockstep {

struct ChosenTarget {
    TargetChoice choice;
    LockedTarget target;
};

/// Chooses a target and reads its section alone, which must be fresh. Makes the project's first
/// lock where the choice allows that, and saves it unless this is a dry run.
ChosenTarget choose_locked_target(const Project& project, const EnvironmentChoice& choice,
                                  bool dry_run, const SyncServices& services);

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
