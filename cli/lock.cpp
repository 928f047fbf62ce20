#include "cli/build_host.hpp"
#include "cli/commands.hpp"
#include "cli/lock_report.hpp"
#include "project/turn.hpp"

namespace lockstep::cli {
namespace {

int check_lock(Invocation& invocation, const Project& project, const Manifest& manifest) {
    if (invocation.has("--upgrade") || invocation.has("--upgrade-package")) {
        throw Error(ErrorCode::usage,
                    "`--check` never asks the sources, so it cannot look for upgrades", {},
                    "see what an upgrade would change with `lockstep lock --upgrade --dry-run`");
    }
    LockOutcome outcome{.lock = project.read_lock()};
    const auto fetcher = [&]() -> Fetcher& { return invocation.fetcher(); };
    if (auto reasons = staleness(project, manifest, outcome.lock, invocation.target(), fetcher);
        !reasons.empty()) {
        throw Error(ErrorCode::stale_lock, "lockstep.lock does not match lockstep.toml",
                    std::move(reasons), "update it with `lockstep lock`");
    }
    invocation.console().status("Checked lockstep.lock: it is up to date");
    if (invocation.json()) {
        invocation.console().print_json(lock_summary(outcome));
    }
    return exit_done;
}

int run_lock(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    if (invocation.has("--check")) {
        return check_lock(invocation, project, project.read_manifest());
    }
    ProjectTurn turn(project, invocation.dry_run, invocation.console());
    const Manifest manifest = project.read_manifest();
    const LockOptions options{.host = build_host(invocation),
                              .target = invocation.target(),
                              .upgrade = invocation.has("--upgrade"),
                              .upgrade_packages = invocation.values("--upgrade-package")};
    const LockOutcome outcome =
        plan_lock(project, manifest, options, invocation.fetcher(), invocation.console());
    if (!invocation.dry_run) {
        save_lock(project, outcome);
    }
    turn.end();
    report_lock(invocation, outcome);
    if (invocation.json()) {
        invocation.console().print_json(lock_summary(outcome));
    }
    return exit_done;
}

} // namespace

Command lock_command() {
    return {
        .name = "lock",
        .summary = "Choose every package for every target, and write lockstep.lock",
        .details =
            R"(Versions that are already locked stay as they are where they still fit. Commit the lock
beside the manifest. If any target has no solution, the lock is left alone.

Examples:
  lockstep lock                           lock all targets
  lockstep lock --target gpu              lock one, and keep the others
  lockstep lock --upgrade-package numpy   move one package to its newest version
  lockstep lock --no-build                never run a source package's code
  lockstep lock --check                   exit 1 if the lock is out of date)",
        .options = {{"--check", "only check, offline, that the lock matches the manifest"},
                    {"-U,--upgrade", "let go of every locked version"},
                    {"-P,--upgrade-package", "let go of one package's locked version",
                     Option::Takes::many, "NAME"}},
        .run = run_lock};
}

} // namespace lockstep::cli
