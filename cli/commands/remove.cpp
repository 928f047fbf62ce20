#include "cli/commands/commands.hpp"
#include "cli/render/lock.hpp"
#include "cli/render/sync.hpp"
#include "project/manifest/requests.hpp"

namespace lockstep::cli {
namespace {

int run_remove(Invocation& invocation, const RequestOptions& options) {
    const ChangeOutcome outcome = remove_packages(options, invocation);
    if (invocation.json) {
        invocation.console.print_json(change_summary(outcome).set(
            "sync", outcome.sync ? sync_summary(*outcome.sync) : Json()));
    }
    return exit_done;
}

} // namespace

Command remove_command() {
    const auto o = std::make_shared<RequestOptions>();
    return {.name = "remove",
            .summary = "Remove packages from the project, and lock it",
            .details = "Removes from every target, or with --target from one. A package that "
                       "another one needs\nstays in the lock; `lockstep why` says which.\n\n"
                       "Examples:\n"
                       "  lockstep remove torchvision\n"
                       "  lockstep remove --target power triton",
            .options = {required({"PKG", &o->requests, "the package's PyPI or conda name"}),
                        {"--conda", &o->conda, "remove it only from the `conda` lists"},
                        {"--no-sync", &o->no_sync, "leave the installed environment as it is"},
                        {"--no-lock", &o->no_lock, "change only lockstep.toml"}},
            .run = runs(run_remove, o)};
}

} // namespace lockstep::cli
