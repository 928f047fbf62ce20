#pragma once

#include "base/os/file_lock.hpp"
#include "project/project.hpp"

namespace lockstep {

/// The sole right, among all processes and hosts, to read a project's manifest and lock and then
/// rewrite them. Take it before reading either. It ends when this object goes.
///
/// It is held in the project's folder `.lockstep-turn`, which hides itself from git and is removed
/// when the turn ends.
class ProjectTurn {
public:
    /// Waits for the turn. A dry run and a project that cannot be written need none, and get none.
    ProjectTurn(const Project& project, bool dry_run, Reporter& reporter);
    ProjectTurn(const ProjectTurn&) = delete;
    ProjectTurn& operator=(const ProjectTurn&) = delete;
    ~ProjectTurn();

private:
    void end();

    fs::path folder_;
    std::optional<FileLock> lock_;
};

} // namespace lockstep
