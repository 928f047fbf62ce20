#pragma once

#include "bench/compare.hpp"
#include "cli/frame/invocation.hpp"

namespace lockstep::cli {

/// "torch 2.10.0 on the device `cuda` (A100)".
std::string hardware_of(const bench::ModeRun& run);
/// Prints a report's table, unless under `--json`, and names its wrong results. Gives the status.
int show_report(Invocation& invocation, const bench::Report& report);
/// Tells how `sync --check` went. Gives its JSON, where `passed` says whether all was right.
Json show_check(Console& console, const bench::ModeRun& run);

/// What is wanted of a comparison of reports.
struct VerdictOptions {
    std::string require;
    std::string html;
    std::string csv;
};

/// `--html a.json b.json c.json` must not cost the user a report.
void refuse_to_replace_a_report(const VerdictOptions& options);
/// Prints a comparison, writes the files that were asked for, and gives the exit status. Under
/// `--json`, the members of `more` join the comparison's.
int show_comparison(Invocation& invocation, const bench::ReportComparison& comparison,
                    const VerdictOptions& options, const Json::Object& more = {});

} // namespace lockstep::cli
