#include "cli/bench.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/pack_delivery.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* sync_details =
    R"(Installs the target that best fits this machine, exactly as it is locked. Makes the lock first if
there is none; a lock that no longer matches the manifest is an error. The old environment stays
in place until the new one is complete, and programs that are running keep the old one.

Examples:
  lockstep sync                          install for this machine
  lockstep sync --target gpu             on a login node, install for the GPU nodes
  lockstep sync --prefix $SCRATCH/env    install outside the project
  lockstep sync --from env.pack          install what `lockstep pack` wrote
  lockstep sync --dry-run                see what would change, and the bytes and inodes it takes)";

Keep generations_to_keep(const Invocation& invocation) {
    if (invocation.has("--force") && !invocation.has("--clean")) {
        throw Error(ErrorCode::usage, "`--force` needs `--clean`", {},
                    "to install a damaged environment again, run `lockstep verify --repair`");
    }
    return invocation.has("--force")   ? Keep::nothing
           : invocation.has("--clean") ? Keep::used
                                       : Keep::rollback;
}

int run_sync(Invocation& invocation) {
    std::optional<PackDelivery> pack;
    if (invocation.has("--from")) {
        pack.emplace(invocation);
    }
    const SyncOptions options{.choice = environment_choice(invocation),
                              .python = invocation.value("--python"),
                              .link_mode = link_mode_named(invocation.value("--link-mode")),
                              .compile = invocation.has("--compile"),
                              .slim = invocation.has("--slim"),
                              .dry_run = invocation.dry_run,
                              .keep = generations_to_keep(invocation),
                              .delivery = pack ? &*pack : nullptr};
    const fs::path here = fs::current_path();
    const Project project =
        pack ? Project::try_find(here).value_or(Project(here)) : Project::find(here);
    const SyncOutcome outcome = sync_environment(project, options, invocation);
    report_sync(invocation, outcome);
    if (pack) {
        pack->prune_snapshots(Prefix(outcome.environment.prefix));
    }
    Json summary = sync_summary(outcome).set("dry_run", options.dry_run);
    if (invocation.has("--check") && !options.dry_run) {
        summary.set("check", check_torch(invocation, outcome.environment));
    }
    if (pack && !options.dry_run) {
        invocation.console().status(
            fmt::format("Use it with `{}`", how_to_run(invocation, outcome.environment)));
    }
    if (invocation.json()) {
        invocation.console().print_json(summary);
    }
    return summary["check"]["passed"] == Json(false) ? exit_no : exit_done;
}

} // namespace

Command sync_command() {
    std::vector<Option> options = environment_options();
    options.insert(
        options.end(),
        {
            {"--from", "install from a pack, with no project or network", Option::Takes::one,
             "FILE"},
            {"--python", "the interpreter, for `interpreter = \"system\"`", Option::Takes::one,
             "PATH"},
            {"--link-mode",
             "how files get from the cache into the environment",
             Option::Takes::one,
             "MODE",
             {"auto", "reflink", "hardlink", "copy"}},
            {"--compile", "add bytecode, so that the first import is fast"},
            {"--slim", "leave out headers, static libraries, tests and terminfo"},
            {"--check", "then prove that torch imports, and computes on the target's device"},
            {"--clean", "also remove the previous generation, unless it is in use"},
            {"--force", "with --clean, also remove those that other hosts or jobs may be using"},
        });
    return {.name = "sync",
            .aliases = {"install"},
            .summary = "Install the locked packages",
            .details = sync_details,
            .options = options,
            .run = run_sync};
}

} // namespace lockstep::cli
