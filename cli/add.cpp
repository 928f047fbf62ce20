#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/importing.hpp"
#include "cli/manifest_change.hpp"
#include "cli/named_secrets.hpp"
#include "cli/source_requests.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "resolver/candidates/source_reader.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::cli {
namespace {

/// Says what `add FOLDER` leads to where a user of pip would expect otherwise.
void note_how_folders_install(Invocation& invocation, const Manifest& manifest,
                              const std::vector<std::string>& requests) {
    for (const std::string& text : requests) {
        if (text.find('@') == std::string::npos) {
            continue;
        }
        const auto request = pypi::Requirement::parse(trim(text));
        const auto build = manifest.shared.builds.find(request.name);
        const bool is_editable = build != manifest.shared.builds.end() && build->second.editable;
        if (is_editable && kind_by_text(request.url) == PackageKind::path) {
            invocation.console().note(
                fmt::format("`{0}` is editable; for a copy, delete `editable` under `[build.{0}]`",
                            request.name));
        } else if (request.url == ".") {
            invocation.console().note(fmt::format(
                "`{}` is installed as a copy, and built again whenever a file of this folder "
                "changes; `lockstep add -e .` uses its files in place",
                request.name));
        }
    }
}

void note_ended_pins(Invocation& invocation, const Manifest& before, const Manifest& after) {
    std::set<std::string> ended;
    for (std::size_t i = 0; i < before.targets.size(); ++i) {
        for (const auto pins : {&SolvePolicy::pypi_pins, &SolvePolicy::conda_pins}) {
            for (const auto& [name, pin] : before.targets[i].policy.*pins) {
                if (!(after.targets.at(i).policy.*pins).contains(name)) {
                    ended.insert(fmt::format("`{}` at {}", name, pin.version));
                }
            }
        }
    }
    for (const std::string& pin : ended) {
        invocation.console().note("the request ends the pin of " + pin);
    }
}

int add(Invocation& invocation) {
    reject_mistaken_requests(invocation.values("REQ"));
    if (std::ranges::count(invocation.values("REQ"), "@") > 0) {
        throw Error(
            ErrorCode::usage, "`@` stands alone among the packages", {},
            "put quotes around the whole request, as in `lockstep add \"NAME @ ./folder\"`");
    }
    const Project project = Project::find(fs::current_path());
    ProjectTurn turn(project, invocation.dry_run, invocation.console());
    const std::string before = manifest_bytes(project);
    const std::string target = edited_target(invocation, project);
    std::vector<std::string> requests =
        with_secrets_named(invocation, before, invocation.values("REQ"));
    for (std::string& request : requests) {
        request =
            invocation.has("--conda") ? request : written_request(request, invocation, project);
    }
    std::string after =
        add_requests(before, manifest_name(project), target,
                     invocation.has("--conda") ? RequestList::conda : RequestList::pypi, requests);
    for (const std::string& request : requests) {
        after = invocation.has("--editable") ? with_editable(after, manifest_name(project), request)
                                             : after;
    }
    const std::string what = requests_in_words(requests) + " to " +
                             (target.empty() ? "lockstep.toml" : "target `" + target + "`");
    lock_and_save(invocation, project, {before, after, "Added " + what, "add " + what, {}, true},
                  turn);
    const Manifest manifest = parse_manifest(after, manifest_name(project));
    note_ended_pins(invocation, parse_manifest(before, manifest_name(project)), manifest);
    if (!invocation.has("--editable") && !invocation.has("--conda")) {
        note_how_folders_install(invocation, manifest, requests);
    }
    return exit_done;
}

} // namespace

Command add_command() {
    return {.name = "add",
            .summary = "Add packages to the project, and lock it",
            .details =
                "Adds to every target, or with --target to one. A request with a version "
                "replaces the\nearlier one for its package. If there is no solution, "
                "no file changes. An environment\nthat is installed here is brought up to date.\n\n"
                "Examples:\n"
                "  lockstep add torchvision \"numpy>=2\"\n"
                "  lockstep add --conda ffmpeg\n"
                "  lockstep add --target gpu triton\n"
                "  lockstep add -e ./my-package\n"
                "  lockstep add git+https://example.org/lab/tool.git@v1.2",
            .options = {{.name = "REQ",
                         .help = "a package, with or without a version, or its folder or URL",
                         .takes = Option::Takes::many,
                         .required = true},
                        {"--conda", "take every REQ from conda channels, not from PyPI"},
                        {"-e,--editable",
                         "install a local folder so that edits to it take effect at once"},
                        {"--no-sync", "leave the installed environment as it is"},
                        {"--no-lock", "change only lockstep.toml"}},
            .run = add};
}

} // namespace lockstep::cli
