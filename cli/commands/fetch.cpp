#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/sync.hpp"
#include "project/share/packing.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* fetch_details =
    R"(Downloads all that the lock's Linux targets need into the cache, sources and their build
environments included, so that `sync --offline` works wherever that cache is mounted. It builds and
runs nothing, so any machine can fetch for any target. Repeat `--target`, or give it names with
commas between them, to fetch for only some.

The files that it downloads are also kept whole, one inode each, for `lockstep pack --offline`.

Examples:
  lockstep fetch                     on a login node, for every target
  lockstep fetch --target gpu        then, in a job: lockstep run --offline python train.py
  lockstep fetch --offline           list all that the cache lacks
  lockstep fetch --archives none     take no more room than a sync does)";

struct FetchOptions {
    LockTrust trust;
    std::string archives;
};

deploy::Archives archives_named(const std::string& name) {
    return name == "none"  ? deploy::Archives::none
           : name == "all" ? deploy::Archives::all
                           : deploy::Archives::downloaded;
}

int run_fetch(Invocation& invocation, const FetchOptions& options) {
    const bool dry_run = invocation.dry_run;
    const FetchOutcome summary =
        fetch_into_cache(options.trust, archives_named(options.archives), invocation);
    Console& console = invocation.console;
    console.end();
    console.status(fmt::format(
        "{} {} of {}{}", dry_run ? "Would cache" : "Cached", count_of(summary.packages, "package"),
        targets_in_words(summary.targets), dry_run ? "" : " in " + console.elapsed()));
    std::string effort =
        downloads_in_words(summary.downloaded_packages, summary.downloaded_bytes, dry_run);
    if (summary.archive_bytes > 0) {
        effort += fmt::format("; {} of archives kept for `lockstep pack`",
                              format_size(summary.archive_bytes));
    }
    console.status_line(effort, Console::Style::dim);
    console.print_json(Json::Object{{"cache", invocation.cache().root().string()},
                                    {"targets", summary.targets},
                                    {"packages", summary.packages},
                                    {"downloaded_packages", summary.downloaded_packages},
                                    {"downloaded_bytes", summary.downloaded_bytes},
                                    {"dry_run", dry_run}});
    return exit_done;
}

} // namespace

Command fetch_command() {
    const auto o = std::make_shared<FetchOptions>();
    return {.name = "fetch",
            .summary = "Fill the cache, for machines without a network",
            .details = fetch_details,
            .options =
                joined({trust_options(o->trust),
                        {{"--archives",
                          &o->archives,
                          "which files to keep whole as well; by default the downloaded ones",
                          "WHICH",
                          {"none", "downloaded", "all"}}}}),
            .run = runs(run_fetch, o)};
}

} // namespace lockstep::cli
