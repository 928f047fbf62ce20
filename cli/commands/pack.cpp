#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/sync.hpp"
#include "project/share/packing.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* pack_details =
    R"(Writes one file with the lock and every file that its Linux targets need, for machines without a
network. `lockstep sync --from FILE` installs from it. The same lock gives the same bytes. Repeat
`--target`, or give it names with commas between them, to pack only some targets.

Examples:
  lockstep pack --out env.pack
  lockstep pack --out gpu.pack --target gpu --with-lockstep

On the other machine, with nothing installed:
  tar -xf gpu.pack lockstep
  lockstep/bin/lockstep sync --from gpu.pack)";

void report_pack(Invocation& invocation, const PackOptions& options, const PackOutcome& summary) {
    Console& console = invocation.console;
    const fs::path& out = options.out;
    const bool dry_run = invocation.dry_run;
    console.status(fmt::format(
        "{} {} of {} into `{}` ({}){}", dry_run ? "Would pack" : "Packed",
        count_of(summary.packages, "package"), targets_in_words(summary.targets), out.string(),
        format_size(summary.bytes), dry_run ? "" : " in " + console.elapsed()));
    console.status_line(
        downloads_in_words(summary.downloaded_packages, summary.downloaded_bytes, dry_run),
        Console::Style::dim);
    if (dry_run) {
        return;
    }
    const std::string name = shell_quote(out.filename().string());
    console.status_line("SHA-256 " + summary.sha256.hex(), Console::Style::dim);
    console.advice = {}; // the command is for another machine
    console.status(
        options.with_program
            ? fmt::format("Install it with `tar -xf {0} lockstep && {1} sync --from {0}`", name,
                          deploy::packed_program)
            : fmt::format("Install it with `lockstep sync --from {}`", name));
}

int run_pack(Invocation& invocation, const PackOptions& options) {
    const PackOutcome summary = pack_project(options, invocation);
    invocation.console.end();
    report_pack(invocation, options, summary);
    invocation.console.print_json(
        Json::Object{{"file", fs::absolute(options.out).lexically_normal().string()},
                     {"sha256", invocation.dry_run ? Json() : Json(summary.sha256.hex())},
                     {"bytes", summary.bytes},
                     {"targets", summary.targets},
                     {"packages", summary.packages},
                     {"downloaded_packages", summary.downloaded_packages},
                     {"downloaded_bytes", summary.downloaded_bytes},
                     {"dry_run", invocation.dry_run}});
    return exit_done;
}

} // namespace

Command pack_command() {
    const auto o = std::make_shared<PackOptions>();
    return {.name = "pack",
            .summary = "Write the lock and its packages into one file",
            .details = pack_details,
            .options =
                joined({{required({"-o,--out", &o->out, "the file to write", "FILE"}),
                         {"--with-lockstep", &o->with_program,
                          "add this program, so that the other machine needs nothing installed"}},
                        trust_options(o->trust),
                        group_options(o->groups)}),
            .run = runs(run_pack, o)};
}

} // namespace lockstep::cli
