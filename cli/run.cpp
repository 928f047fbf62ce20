#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/image_use.hpp"
#include "deploy/image/container.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr int exit_own_failure = 125;
constexpr int exit_cannot_execute = 126;
constexpr int exit_not_found = 127;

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

std::string hint_for(const std::string& program, const Environment& environment) {
    if (program.ends_with(".py")) {
        return fmt::format("to run a script, write `lockstep run python {}`", shell_quote(program));
    }
    if (const auto near = nearest(program, names_in(environment.folder / "bin"))) {
        return fmt::format("did you mean `{}`?", *near);
    }
    return program.find('/') == std::string::npos
               ? "if a package provides it, add that with `lockstep add`"
               : "";
}

/// Such a tool would quietly work on another Python's packages.
void check_outside_tool(const std::vector<std::string>& words, const Environment& environment,
                        const Variables& variables, Console& console) {
    const std::string& program = words.front();
    constexpr std::array<std::string_view, 6> tools{"ipython", "jupyter", "pip",
                                                    "pytest",  "python",  "torchrun"};
    const std::string name = program.substr(0, program.find_last_not_of("0123456789.") + 1);
    const auto found =
        std::ranges::count(tools, name) > 0 ? find_program(program, variables) : std::nullopt;
    if (std::error_code absent;
        found && !fs::exists(environment.folder / "bin" / program, absent)) {
        if (name == "pip" &&
            std::ranges::count(words, "install") + std::ranges::count(words, "uninstall") > 0) {
            throw Error(
                ErrorCode::usage, fmt::format("the environment has no `{}`", program),
                {fmt::format("`{}` would change another Python's packages", found->string())},
                "use `lockstep add` and `lockstep remove` instead");
        }
        console.warning(
            fmt::format("the environment has no `{}`, so `{}` runs, which may use another Python",
                        program, found->string()),
            "`lockstep add` adds a package to the environment, and `lockstep list` shows them");
    }
}

int plan_run(Invocation& invocation, const std::string& place) {
    invocation.console().status(
        fmt::format("Would run `{}` in `{}`", join(invocation.values("CMD"), " "), place));
    return exit_done;
}

/// The container activates its environment itself.
[[noreturn]] void run_in_container(const Invocation& invocation) {
    std::vector<std::string> words =
        deploy::container_launcher(invocation.value("--image"), {}, invocation.variables);
    std::ranges::move(invocation.values("CMD"), std::back_inserter(words));
    replace_process(words, invocation.variables);
}

int run_in_environment(Invocation& invocation) {
    const std::vector<std::string> command = invocation.values("CMD");
    const bool has_image = invocation.has("--image");
    if (has_image) {
        const deploy::ImageFormat format = used_image_format(invocation);
        if (invocation.dry_run) {
            return plan_run(invocation, invocation.value("--image"));
        }
        if (format == deploy::ImageFormat::sif) {
            run_in_container(invocation);
        }
    }
    const Environment environment =
        has_image ? enter_image(invocation).environment : environment_for_program(invocation);
    if (invocation.dry_run) {
        return plan_run(invocation, shown_path(environment.prefix));
    }
    const Variables variables =
        with_changes(invocation.variables, activate(environment, invocation));
    check_outside_tool(command, environment, variables, invocation.console());
    check_interrupt();
    try {
        replace_process(command, variables);
    } catch (const Error& error) {
        invocation.console().error(error.with_hint(hint_for(command[0], environment)));
        return error.code() == ErrorCode::not_found ? exit_not_found : exit_cannot_execute;
    }
}

} // namespace

Command run_command() {
    std::vector<Option> options = use_options();
    options.push_back(image_option());
    options.push_back({.name = "CMD",
                       .help = "the program and its arguments",
                       .takes = Option::Takes::rest,
                       .required = true});
    return {.name = "run",
            .summary = "Run a program in the environment",
            .details = run_details,
            .options = options,
            .run = run_in_environment,
            .failure_status = exit_own_failure};
}

} // namespace lockstep::cli
