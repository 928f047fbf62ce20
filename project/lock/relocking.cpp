#include "project/lock/relocking.hpp"

#include "project/turn.hpp"

namespace lockstep {

LockOutcome lock_project(const Upgrades& upgrades, Session& session) {
    session.refresh = session.refresh || upgrades.all || !upgrades.packages.empty();
    const Project project = Project::find();
    const ProjectTurn turn(project, session.dry_run, session.reporter);
    const Manifest manifest = project.read_manifest();
    const LockOptions options{
        .target = session.target(), .upgrade = upgrades.all, .upgrade_packages = upgrades.packages};
    LockOutcome outcome = plan_lock(project, manifest, options, session);
    if (!session.dry_run) {
        save_lock(project, outcome);
    }
    return outcome;
}

LockOutcome check_project_lock(const Upgrades& upgrades, const Session& session) {
    const Project project = Project::find();
    const Manifest manifest = project.read_manifest();
    if (upgrades.all || !upgrades.packages.empty()) {
        throw Error(ErrorCode::usage,
                    "`--check` never asks the sources, so it cannot look for upgrades", {},
                    "see what an upgrade would change with `lockstep lock --upgrade --dry-run`");
    }
    LockOutcome outcome{.lock = project.read_lock()};
    if (auto reasons = staleness(project, manifest, outcome.lock, session.target(), session);
        !reasons.empty()) {
        throw Error(ErrorCode::stale_lock,
                    "lockstep.lock does not match " + project.manifest_file().name,
                    std::move(reasons), "update it with `lockstep lock`");
    }
    return outcome;
}

} // namespace lockstep
