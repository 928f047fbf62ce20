#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "project/environment/programs.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* run_details =
    R"(Syncs first if that is needed. The program sees only the environment's Python packages: PYTHONPATH,
PYTHONHOME and your own site-packages are hidden from it. Options for lockstep go before CMD.

The exit status is the program's; 125 if lockstep failed, 126 if CMD could not be started, and
127 if there is no such program.

Examples:
  lockstep run python train.py --epochs 3
  lockstep run --target gpu --offline python train.py
  lockstep run --image env.sqfs python train.py
  lockstep run env PYTHONPATH=src python -m pytest)";

constexpr int exit_own_failure = 125;
constexpr int exit_cannot_execute = 126;
constexpr int exit_not_found = 127;

struct RunOptions {
    EnvironmentChoice choice;
    std::vector<std::string> command;
};

int start_command(Invocation& invocation, const RunOptions& options) {
    if (invocation.dry_run) {
        invocation.console.status(fmt::format("Would run `{}` in `{}`", join(options.command, " "),
                                              planned_place(options.choice, invocation)));
        return exit_done;
    }
    const Error failure = run_in_environment(options.choice, options.command, invocation);
    invocation.console.error(failure);
    return failure.code() == ErrorCode::not_found ? exit_not_found : exit_cannot_execute;
}

} // namespace

Command run_command() {
    const auto o = std::make_shared<RunOptions>();
    return {.name = "run",
            .summary = "Run a program in the environment",
            .details = run_details,
            .options =
                joined({use_options(o->choice),
                        group_options(o->choice.groups),
                        {image_option(o->choice),
                         required(rest({"CMD", &o->command, "the program and its arguments"}))}}),
            .run = runs(start_command, o),
            .failure_status = exit_own_failure};
}

} // namespace lockstep::cli
