#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "project/project.hpp"
#include "project/share/mirroring.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* mirror_details =
    R"(Copies the locked files of all targets into a folder, as standard indexes and conda channels, and
prints how lockstep, pip and conda use it. Any static web server can serve the folder. Running it
again resumes, mends damaged files and adds to what is there.

Examples:
  lockstep mirror /project/shared/mirror
  lockstep mirror /srv/www/packages --url https://lab.example/packages
  lockstep mirror mirror --target gpu --dry-run)";

void print_mirror_use(Console& console, const MirrorOutcome& outcome) {
    for (const std::string& line : outcome.lockstep_lines) {
        console.print(line, line.starts_with('#') ? Console::Style::dim : Console::Style::plain);
    }
    const auto print = [&](const std::string& heading, const std::optional<std::string>& line) {
        if (line) {
            console.print(heading, Console::Style::dim);
            console.print(*line);
        }
    };
    for (const auto& [name, conda, pip, unlisted] : outcome.commands) {
        print(fmt::format("# conda or micromamba, for target `{}`", name), conda);
        print(fmt::format("# pip or `uv pip`, for target `{}`{}{}", name,
                          unlisted.empty() ? "" : "; an index cannot list ",
                          list_in_words(unlisted)),
              pip);
    }
}

Json mirror_json(const MirrorOutcome& summary) {
    Json::Object commands;
    for (const MirrorCommands& each : summary.commands) {
        commands.emplace_back(each.target, Json::Object{{"conda", each.conda}, {"pip", each.pip}});
    }
    return Json::Object{
        {"targets", summary.targets},
        {"files", summary.files},
        {"bytes", summary.bytes},
        {"downloaded_files", summary.downloaded_files},
        {"downloaded_bytes", summary.downloaded_bytes},
        {"other_files", summary.other_files},
        {"left_out", summary.left_out},
        {"index", summary.index},
        {"mirrors", Json::Object(summary.addresses.begin(), summary.addresses.end())},
        {"commands", std::move(commands)},
        {"folder", summary.folder.string()}};
}

int run_mirror(Invocation& invocation, const MirrorRequest& request) {
    const MirrorOutcome summary = mirror_project(request, invocation);
    Console& console = invocation.console;
    const bool dry_run = invocation.dry_run;
    console.status(fmt::format("{} {} ({}) of {} into `{}`{}",
                               dry_run ? "Would mirror" : "Mirrored",
                               count_of(summary.files, "file"), format_size(summary.bytes),
                               targets_in_words(summary.targets), request.folder,
                               dry_run ? "" : " in " + console.elapsed()));
    console.status_line(fmt::format("{} ({}) {}, {} already there, {} of other locks kept",
                                    summary.downloaded_files, format_size(summary.downloaded_bytes),
                                    dry_run ? "to download" : "downloaded",
                                    summary.files - summary.downloaded_files, summary.other_files),
                        Console::Style::dim);
    if (!summary.left_out.empty()) {
        console.warning(fmt::format("the mirror cannot stand in for the local path of {}",
                                    list_in_words(summary.left_out)),
                        "copy it along with the project, or use `lockstep pack`");
    }
    console.print_json(mirror_json(summary).set("dry_run", dry_run));
    if (!dry_run) {
        print_mirror_use(console, summary);
    }
    return exit_done;
}

} // namespace

Command mirror_command() {
    const auto o = std::make_shared<MirrorRequest>();
    return {.name = "mirror",
            .summary = "Copy the locked files into an index and a conda channel",
            .details = mirror_details,
            .options = {required({"DIR", &o->folder, "the mirror's folder"}),
                        {"--url", &o->url,
                         "where others will find the folder, for the printed lines", "URL"},
                        frozen_option(o->frozen)},
            .run = runs(run_mirror, o)};
}

} // namespace lockstep::cli
