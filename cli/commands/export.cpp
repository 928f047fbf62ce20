#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "project/project.hpp"
#include "project/share/exporting.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* export_details =
    R"(Writes a locked target as another tool's file, and says what that format cannot hold.
It holds a group, even a default one, only if you ask for it.

  pylock, requirements     wheels and source packages, for pip and uv
  conda-explicit           conda packages, for conda and micromamba
  environment              both, as an environment.yml
  conda-lock               both, for all targets unless `--target` names some
  dockerfile, apptainer    a container recipe that installs from the lock

Examples:
  lockstep export --format pylock --out pylock.toml
  lockstep export --format requirements --dev --target gpu > requirements.txt
  lockstep export --format conda-lock --out conda-lock.yml --mirror-addresses)";

Json export_json(const Invocation& invocation, const ExportChoice& choice,
                 const ExportOutcome& result) {
    Json::Array notices;
    for (const interop::ExportDiagnostic& notice : result.warnings) {
        notices.emplace_back(Json::Object{
            {"message", notice.message}, {"hint", notice.hint}, {"left_out", notice.left_out}});
    }
    return Json::Object{{"format", choice.format},
                        {"targets", result.targets},
                        {"file", result.file.empty() ? Json() : Json(result.file.string())},
                        {"packages", result.packages},
                        {"notices", std::move(notices)},
                        {"text", result.text},
                        {"dry_run", invocation.dry_run}};
}

int run_export(Invocation& invocation, const ExportChoice& choice) {
    const ExportOutcome result = export_project(choice, invocation);
    Console& console = invocation.console;
    if (console.json) {
        console.write(export_json(invocation, choice, result).dump() + "\n");
    } else if (result.file.empty()) {
        console.write(result.text);
    }
    for (const interop::ExportDiagnostic& notice : result.warnings) {
        console.report(notice);
    }
    if (!result.file.empty()) {
        console.status(
            fmt::format("{} {} of {} to `{}`", invocation.dry_run ? "Would export" : "Exported",
                        !result.is_recipe ? count_of(result.packages, "package") : "a recipe",
                        targets_in_words(result.targets), choice.out.value_or("")));
    }
    return exit_done;
}

} // namespace

Command export_command() {
    const auto o = std::make_shared<ExportChoice>();
    return {
        .name = "export",
        .summary = "Write the lock as a file for pip, uv, conda or a container",
        .details = export_details,
        .options = joined(
            {{required({"--format", &o->format, "what to write", "FORMAT", export_format_names()}),
              {"-o,--out", &o->out, "the file to write, in place of stdout", "FILE"},
              {"--mirror-addresses", &o->mirror_addresses,
               "write this machine's mirrors, not the sources' own "
               "addresses"},
              {"--no-hashes", &o->no_hashes, "leave the hashes out of the lines for pip"},
              {"--base", &o->base, "the image that a recipe starts from", "IMAGE"},
              frozen_option(o->frozen)},
             group_options(o->groups)}),
        .run = runs(run_export, o)};
}

} // namespace lockstep::cli
