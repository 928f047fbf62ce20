#pragma once

#include "bench/report.hpp"
#include "cli/environments.hpp"

namespace lockstep::cli {

/// `sync --check`: has torch compute on the target's device, and tells the user. Gives what
/// `--json` shows of it, where `passed` says whether the results were right.
Json check_torch(Invocation& invocation, const Environment& environment);

/// The options of `bench` that say what to measure, and how.
std::vector<Option> measuring_options();
/// Throws Error if both are given: a launcher would start the runner outside the image.
void check_launcher_and_image(const Invocation& invocation);
/// Prints a report's table, unless under `--json`, and names its wrong results. Gives the status.
int show_report(Invocation& invocation, const bench::Report& report);

} // namespace lockstep::cli
