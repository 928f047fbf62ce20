#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/packed_targets.hpp"
#include "deploy/pack/fetching.hpp"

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

deploy::Archives archives_named(const std::string& name) {
    return name == "none"  ? deploy::Archives::none
           : name == "all" ? deploy::Archives::all
                           : deploy::Archives::downloaded;
}

int run_fetch(Invocation& invocation) {
    const PackedTargets chosen(invocation);
    const bool dry_run = invocation.dry_run;
    const auto bring = dry_run ? deploy::plan_fetch : deploy::fetch_targets;
    const deploy::FetchSummary summary =
        bring(chosen.list(), archives_named(invocation.value("--archives")));
    Console& console = invocation.console();
    console.end();
    console.status(fmt::format("{} {} of {}{}", dry_run ? "Would cache" : "Cached",
                               count_of(summary.packages, "package"), chosen.in_words(),
                               dry_run ? "" : " in " + console.elapsed()));
    std::string effort =
        downloads_in_words(summary.downloaded_packages, summary.downloaded_bytes, dry_run);
    if (summary.archive_bytes > 0) {
        effort += fmt::format("; {} of archives kept for `lockstep pack`",
                              format_size(summary.archive_bytes));
    }
    console.status_line(effort, Console::Style::dim);
    if (invocation.json()) {
        console.print_json(Json::Object{{"cache", invocation.cache().root().string()},
                                        {"targets", chosen.names()},
                                        {"packages", summary.packages},
                                        {"downloaded_packages", summary.downloaded_packages},
                                        {"downloaded_bytes", summary.downloaded_bytes},
                                        {"dry_run", dry_run}});
    }
    return exit_done;
}

} // namespace

Command fetch_command() {
    std::vector<Option> options = lock_trust_options();
    options.push_back({"--archives",
                       "which files to keep whole as well; by default the downloaded ones",
                       Option::Takes::one,
                       "WHICH",
                       {"none", "downloaded", "all"}});
    return {.name = "fetch",
            .summary = "Fill the cache, for machines without a network",
            .details = fetch_details,
            .options = options,
            .run = run_fetch};
}

} // namespace lockstep::cli
