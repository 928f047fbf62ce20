#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/importing.hpp"
#include "cli/named_secrets.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "platforms/probe/host.hpp"

#include <array>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>
#include <utility>

namespace lockstep::cli {
namespace {

struct Wishes {
    std::string python; ///< empty if none was asked for
    std::vector<std::string> requests;
};

/// conda's users ask for Python among the packages, as in `python=3.11`.
Wishes wishes_of(const Invocation& invocation) {
    reject_mistaken_requests(invocation.values("REQ"));
    Wishes wishes;
    for (const std::string& request : invocation.values("REQ")) {
        if (request.starts_with("python") && request.find_first_of("=<>~ ") == 6) {
            wishes.python = request.substr(request.starts_with("python==") ? 8 : 6);
        } else if (request != "python" && request != "python3") {
            wishes.requests.push_back(request);
        }
    }
    if (invocation.has("--python")) {
        wishes.python = invocation.value("--python");
    }
    return wishes;
}

/// A job in the background has the terminal too, but reading would stop it.
bool can_ask(const Invocation& invocation) {
    return isatty(STDERR_FILENO) == 1 && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
           !invocation.json() && !invocation.has("--quiet") && !invocation.variables.contains("CI");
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

/// Nothing for an answer that is not understood.
std::optional<std::vector<std::string>> files_meant(const std::string& answer,
                                                    const std::vector<std::string>& files) {
    if (answer.empty() || answer == "y" || answer == "yes") {
        return {{files.front()}};
    }
    std::vector<std::string> chosen;
    for (const std::string_view word : split_words(answer == "n" || answer == "no" ? "" : answer)) {
        const auto number = parse_unsigned(word).value_or(0);
        if (number == 0 || number > files.size()) {
            return std::nullopt;
        }
        chosen.push_back(files[number - 1]);
    }
    return chosen;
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

ManifestChange first_manifest(Invocation& invocation, const Project& project,
                              const std::string& python, const std::vector<std::string>& files) {
    if (!files.empty()) {
        const auto imported = import_files(invocation, project, std::nullopt, files, python);
        report_import(invocation, imported, !invocation.has("--no-lock"));
        const std::string what = "lockstep.toml with " + imported.summary;
        return {.after = imported.bytes, .done = "Created " + what, .would_do = "create " + what};
    }
    const TargetFacts facts = portable_facts(HostProbe(invocation.variables).facts());
    const std::string target = first_target_name(invocation, facts);
    const std::string what = fmt::format("lockstep.toml with this machine as target `{}`", target);
    return {.after = starter_manifest(python.empty() ? default_python : python, target, facts),
            .done = "Created " + what,
            .would_do = "create " + what};
}

int init(Invocation& invocation) {
    const Project project(fs::current_path());
    ProjectTurn turn(project, invocation.dry_run, invocation.console());
    if (fs::exists(fs::symlink_status(project.manifest_path()))) {
        throw Error(ErrorCode::conflict, "this folder already has a lockstep.toml", {},
                    "add packages to it with `lockstep add`, or this machine with "
                    "`lockstep probe --add NAME`");
    }
    Console& console = invocation.console();
    const Wishes wishes = wishes_of(invocation);
    std::vector<std::string> found = importable_files(project.directory());
    std::vector<std::string> chosen;
    if (!found.empty() && can_ask(invocation)) {
        chosen = ask_for_files(console, std::exchange(found, {}));
    }
    ManifestChange change = first_manifest(invocation, project, wishes.python, chosen);
    change.after = add_requests(change.after, "lockstep.toml", "",
                                invocation.has("--conda") ? RequestList::conda : RequestList::pypi,
                                with_secrets_named(invocation, change.after, wishes.requests));
    change.details = {{"importable", found}};
    lock_and_save(invocation, project, change, turn);
    if (!found.empty()) {
        console.status("Found what this folder already asks for. To add it, run:");
        for (const std::string& file : found) {
            console.status_line("  lockstep import " + shell_quote(file));
        }
    } else if (!invocation.dry_run) {
        console.status(wishes.requests.empty() && chosen.empty()
                           ? "Next: add packages with `lockstep add torch`"
                           : "Next: `lockstep run python` installs the packages and starts Python");
    }
    return exit_done;
}

} // namespace

Command init_command() {
    return {.name = "init",
            .summary = "Start a project in this folder",
            .details =
                "Writes lockstep.toml, with this machine as its first target, and locks it.\n"
                "Offers to import a requirements.txt or the like that it finds here.\n"
                "Put quotes around a request that holds < or >.\n\n"
                "Examples:\n"
                "  lockstep init torch==2.10.0 \"numpy>=2\"\n"
                "  lockstep init --conda --python 3.13 pytorch",
            .options = {{"REQ", "a package, with or without a version", Option::Takes::many},
                        {"--conda", "take every REQ from conda channels, not from PyPI"},
                        {"--python", fmt::format("the version of Python [{}]", default_python),
                         Option::Takes::one, "VERSION"},
                        {"--no-lock", "write only lockstep.toml"}},
            .run = init};
}

} // namespace lockstep::cli
