#include "cli/commands/commands.hpp"
#include "cli/render/lock.hpp"
#include "cli/render/sync.hpp"
#include "project/manifest/requests.hpp"

namespace lockstep::cli {
namespace {

template <auto Workflow>
int change_requests(Invocation& invocation, const RequestOptions& options) {
    const ChangeOutcome outcome = Workflow(options, invocation);
    invocation.console.print_json(
        change_summary(outcome).set("sync", outcome.sync ? sync_summary(*outcome.sync) : Json()));
    return exit_done;
}

} // namespace

Command add_command() {
    const auto o = std::make_shared<RequestOptions>();
    return {.name = "add",
            .summary = "Add packages to the project, and lock it",
            .details =
                "Adds to every target, or with --target to one. A request with a version "
                "replaces the\nearlier one for its package. If there is no solution, "
                "no file changes. An environment\nthat is installed here is brought up to date.\n\n"
                "Examples:\n"
                "  lockstep add torchvision \"numpy>=2\"\n"
                "  lockstep add --dev pytest\n"
                "  lockstep add --conda ffmpeg\n"
                "  lockstep add --target gpu triton\n"
                "  lockstep add -e ./my-package\n"
                "  lockstep add git+https://example.org/lab/tool.git@v1.2",
            .options = {required({"REQ", &o->requests,
                                  "a package, with or without a version, or its folder or URL"}),
                        {"--conda", &o->conda, "take every REQ from conda channels, not from PyPI"},
                        {"--group", &o->group, "add to this group, and make it if need be", "NAME"},
                        {"--dev", &o->dev, "the same as --group dev"},
                        {"-e,--editable", &o->editable,
                         "install a folder or git checkout so that edits take effect at once"},
                        {"--no-sync", &o->no_sync, "leave the installed environment as it is"},
                        {"--no-lock", &o->no_lock, "change only the manifest"}},
            .run = runs(change_requests<add_packages>, o)};
}

Command remove_command() {
    const auto o = std::make_shared<RequestOptions>();
    return {.name = "remove",
            .summary = "Remove packages from the project, and lock it",
            .details =
                "Removes from every target and group, or with --target or --group from one. A\n"
                "package that another one needs stays in the lock; `lockstep why` says which.\n\n"
                "Examples:\n"
                "  lockstep remove torchvision\n"
                "  lockstep remove --target power triton",
            .options = {required({"PKG", &o->requests, "the package's PyPI or conda name"}),
                        {"--conda", &o->conda, "remove it only from the `conda` lists"},
                        {"--group", &o->group, "remove it only from this group", "NAME"},
                        {"--dev", &o->dev, "the same as --group dev"},
                        {"--no-sync", &o->no_sync, "leave the installed environment as it is"},
                        {"--no-lock", &o->no_lock, "change only the manifest"}},
            .run = runs(change_requests<remove_packages>, o)};
}

} // namespace lockstep::cli
