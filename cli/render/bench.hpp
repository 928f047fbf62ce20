#pragma once

#include "cli/frame/invocation.hpp"
#include "project/jobs/benchmarking.hpp"

#include <functional>

namespace lockstep::cli {

/// "torch 2.10.0 on the device `cuda` (A100)".
std::string hardware_of(const bench::ModeRun& run);
/// Prints a report's table, unless under `--json`, and names its wrong results. Gives the status.
int show_report(Invocation& invocation, const bench::Report& report);
/// Tells how `sync --check` went. Gives its JSON, where `passed` says whether all was right.
Json show_check(Console& console, const bench::ModeRun& run);

/// Writes the file of `--html` or `--csv`, if one is named, and says so.
void write_form(Invocation& invocation, const std::string& file,
                const std::function<std::string()>& render);

/// Prints a comparison, writes the files that were asked for, and gives the exit status. Under
/// `--json`, the members of `more` join the comparison's.
int show_comparison(Invocation& invocation, const bench::ReportComparison& comparison,
                    const VerdictOptions& options, const Json::Object& more = {});

} // namespace lockstep::cli
