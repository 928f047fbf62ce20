#pragma once

#include "cli/frame/invocation.hpp"
#include "project/jobs/timing.hpp"

namespace lockstep::cli {

/// Prints the table and what explains it, unless under `--json`.
void print_speed(Console& console, const speed::Comparison& comparison);

/// Prints a comparison and writes the files that were asked for. Under `--json`, the members of
/// `more` join the comparison's.
void show_speed(Invocation& invocation, const speed::Comparison& comparison,
                const VerdictOptions& options, const Json::Object& more = {});

/// Throws Error if there is a `--require`, which times cannot meet.
void refuse_verdict_on_speed(const VerdictOptions& options);

} // namespace lockstep::cli
