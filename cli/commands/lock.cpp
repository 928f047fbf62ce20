#include "cli/render/lock.hpp"
#include "cli/commands/commands.hpp"
#include "project/lock/locking.hpp"

namespace lockstep::cli {
namespace {

struct LockArguments : LockOptions {
    bool check = false;
};

int run_lock(Invocation& invocation, const LockArguments& options) {
    const LockOutcome outcome =
        options.check ? check_project_lock(options, invocation) : lock_project(options, invocation);
    if (options.check) {
        invocation.console.status("Checked lockstep.lock: it is up to date");
    } else {
        report_lock(invocation, outcome, Differences::all);
    }
    invocation.console.print_json(lock_summary(outcome));
    return exit_done;
}

} // namespace

Command lock_command() {
    const auto o = std::make_shared<LockArguments>();
    return {
        .name = "lock",
        .summary = "Choose every package for every target, and write lockstep.lock",
        .details =
            R"(Versions that are already locked stay as they are where they still fit. Targets get the
same versions wherever they can. Commit the lock beside the manifest. If any target has no
solution, the lock is left alone. If git has left the lock in conflict, the changes of both
sides are kept.

Examples:
  lockstep lock                           lock all targets
  lockstep lock --target gpu              lock one, and keep the others
  lockstep lock --upgrade-package numpy   move one package to its newest version
  lockstep lock -P numpy==2.1.3           move it to that version, up or down
  lockstep lock --align                   remove the differences between targets
  lockstep lock --no-build                never run a source package's code
  lockstep lock --check                   exit 1 if the lock is out of date)",
        .options =
            {{"--check", &o->check, "only check, offline, that the lock matches the manifest"},
             {"-U,--upgrade", &o->upgrade, "let go of every locked version"},
             {"-P,--upgrade-package", &o->upgrade_packages,
              "let go of one package's locked version, or move it, as in NAME==VERSION", "NAME"},
             {"--align", &o->align, "move as few locked versions as will make the targets agree"}},
        .run = runs(run_lock, o)};
}

} // namespace lockstep::cli
