#include "cli/render/sync.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "project/environment/use.hpp"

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
  lockstep sync --no-dev                 leave out the development tools
  lockstep sync --prefix $SCRATCH/env    install outside the project
  lockstep sync --from env.pack          install what `lockstep pack` wrote
  lockstep sync --dry-run                see what would change, and the bytes and inodes it takes)";

struct SyncArguments : SyncOptions {
    std::string link_mode_name;
    bool check = false;
};

int run_sync(Invocation& invocation, SyncArguments& options) {
    options.link_mode = link_mode_named(options.link_mode_name);
    const SyncOutcome outcome = sync_environment(options, invocation);
    Console& console = invocation.console;
    Json summary = sync_summary(outcome).set("dry_run", invocation.dry_run);
    if (options.check && !invocation.dry_run) {
        summary.set("check", show_check(console, check_torch(outcome.environment, invocation)));
    }
    if (outcome.from_pack && !invocation.dry_run) {
        console.status(fmt::format("Use it with `{}`",
                                   how_to_run(outcome.environment, options.choice, invocation)));
    }
    invocation.console.print_json(summary);
    return summary["check"]["passed"] == Json(false) ? exit_no : exit_done;
}

} // namespace

Command sync_command() {
    const auto o = std::make_shared<SyncArguments>();
    return {
        .name = "sync",
        .aliases = {"install"},
        .summary = "Install the locked packages",
        .details = sync_details,
        .options = joined(
            {environment_options(o->choice),
             group_options(o->choice.groups),
             {{"--from", &o->pack, "install from a pack, with no project or network", "FILE"},
              {"--python", &o->python, "the interpreter, for `interpreter = \"system\"`", "PATH"},
              {"--link-mode",
               &o->link_mode_name,
               "how files get from the cache into the environment",
               "MODE",
               {"auto", "reflink", "hardlink", "copy"}},
              {"--compile", &o->compile, "add bytecode, so that the first import is fast"},
              {"--slim", &o->slim, "leave out headers, static libraries, tests and terminfo"},
              {"--no-editable", &o->no_editable,
               "install built copies of editable packages, until the next sync or run"},
              {"--allow-link-scripts", &o->choices.allow_link_scripts,
               "run this conda package's link scripts; may be repeated", "PKG"},
              {"--skip-link-scripts", &o->choices.skip_link_scripts,
               "install this conda package without its link scripts; may be repeated", "PKG"},
              {"--prefer-files-from", &o->choices.prefer_files_from,
               "let this package win a module that another installs too; may be repeated", "PKG"},
              {"--check", &o->check,
               "then prove that torch imports, and computes on the target's device"},
              {"--clean", &o->clean, "also remove the previous generation, unless it is in use"},
              {"--force", &o->force,
               "with --clean, also remove those that other hosts or jobs may be using"}}}),
        .run = runs(run_sync, o)};
}

} // namespace lockstep::cli
