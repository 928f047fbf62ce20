#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/render/lock.hpp"
#include "project/manifest/starting.hpp"

#include <array>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

namespace lockstep::cli {
namespace {

/// A job in the background has the terminal too, but reading would stop it.
bool can_ask(const Invocation& invocation) {
    return isatty(STDERR_FILENO) == 1 && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
           !invocation.console.json && !invocation.console.quiet &&
           !invocation.variables.contains("CI");
}

/// The next line that is typed, or "n" at the end of the input.
std::string typed_answer() {
    for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN}; ::poll(&input, 1, 200) <= 0;) {
        check_interrupt();
    }
    std::array<char, 256> line{};
    return ::read(STDIN_FILENO, line.data(), line.size() - 1) <= 0 ? "n"
                                                                   : to_lower(trim(line.data()));
}

std::vector<std::string> ask_for_files(Console& console, const std::vector<std::string>& files) {
    for (std::size_t i = 0; files.size() > 1 && i < files.size(); ++i) {
        console.status_line(fmt::format("  {}  {}", i + 1, files[i]));
    }
    while (true) {
        console.status(files.size() == 1
                           ? fmt::format("Import `{}`? [Y/n]", files.front())
                           : "Import which of these? Type their numbers, or n for none [1]");
        if (auto chosen = files_meant(replace_all(typed_answer(), ",", " "), files)) {
            return *chosen;
        }
    }
}

bool ask_to_follow_pyproject(Console& console) {
    while (true) {
        console.status("Use pyproject.toml as the manifest, as `--pyproject` does? [Y/n]");
        if (const auto chosen = files_meant(typed_answer(), {"pyproject.toml"})) {
            return !chosen->empty();
        }
    }
}

int run_init(Invocation& invocation, const InitOptions& options) {
    Console& console = invocation.console;
    const InitQuestions ask{.follow_pyproject =
                                [&] {
                                    return can_ask(invocation)
                                               ? std::optional(ask_to_follow_pyproject(console))
                                               : std::nullopt;
                                },
                            .files_to_import =
                                [&](const std::vector<std::string>& files) {
                                    return can_ask(invocation)
                                               ? std::optional(ask_for_files(console, files))
                                               : std::nullopt;
                                }};
    const InitOutcome outcome = init_project(options, ask, invocation);
    console.print_json(change_summary(outcome.change).set("importable", outcome.importable));
    if (!outcome.importable.empty()) {
        console.status("Found what this folder already asks for. To add it, run:");
        for (const std::string& file : outcome.importable) {
            console.status_line("  lockstep import " + shell_quote(file));
        }
    } else if (!invocation.dry_run) {
        console.status(!outcome.has_packages
                           ? "Next: add packages with `lockstep add torch`"
                           : "Next: `lockstep run python` installs the packages and starts Python");
    }
    if (!outcome.pyproject_command.empty() && !invocation.dry_run) {
        console.status("Or make pyproject.toml itself the manifest, so that its edits count:");
        console.status_line("  " + outcome.pyproject_command);
    }
    return exit_done;
}

} // namespace

Command init_command() {
    const auto o = std::make_shared<InitOptions>();
    return {.name = "init",
            .summary = "Start a project in this folder",
            .details =
                "Writes lockstep.toml, with this machine as its first target, and locks it.\n"
                "Offers to follow a pyproject.toml that it finds here, or to import a\n"
                "requirements.txt or the like.\n"
                "Put quotes around a request that holds < or >.\n\n"
                "Examples:\n"
                "  lockstep init torch==2.10.0 \"numpy>=2\"\n"
                "  lockstep init --pyproject\n"
                "  lockstep init --conda --python 3.13 pytorch",
            .options = {{"REQ", &o->requests, "a package, with or without a version"},
                        {"--conda", &o->conda, "take every REQ from conda channels, not from PyPI"},
                        {"--python", &o->python,
                         fmt::format("the version of Python [{}]", default_python), "VERSION"},
                        {"--pyproject", &o->pyproject,
                         "make pyproject.toml the manifest, and create it if need be"},
                        {"--no-lock", &o->no_lock, "write only the manifest"}},
            .run = runs(run_init, o)};
}

} // namespace lockstep::cli
