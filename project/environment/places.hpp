#pragma once

// Where a project's environments lie. Each is at `.lockstep/TARGET` or, with `envs-dir`, at
// `ENVS/NAME.DIGEST/TARGET`, to which `.lockstep/TARGET` is then a symlink. A command without the
// setting follows that symlink, so that a job or a kernel finds what the user's shell installed.

#include "install/environment/prefix.hpp"
#include "project/project.hpp"
#include "project/session.hpp"

namespace lockstep {

/// The project's `.lockstep`.
fs::path environments_folder(const Project& project);
/// `given`, or else the target's place.
Prefix prefix_for(const Project& project, const fs::path& given, const std::string& target,
                  const Session& session);
/// The one that `.lockstep/TARGET` is or leads to. It differs from prefix_for's after `envs-dir`
/// has changed, or the project has moved, until the next sync.
Prefix prefix_in_project(const Project& project, const std::string& target);

/// Before a target's place is filled: keeps it out of git, and out of the way of the user's files.
void prepare_place(const Project& project, const Prefix& prefix);
/// Makes `.lockstep/TARGET` lead to a prefix that lies elsewhere, if the project can be written,
/// and removes the generations that the project itself still holds and nothing uses.
void lead_to_place(const Project& project, const Prefix& prefix, const Session& session);

/// Where the relative paths of an environment's own lock are taken to start: in the project that it
/// was installed for or that lies around the prefix, else in the session's.
fs::path project_dir_of(const Prefix& prefix, const Session& session);

} // namespace lockstep
