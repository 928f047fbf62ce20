#pragma once

#include "bench/benchmark.hpp"
#include "bench/protocol.hpp"

namespace lockstep::bench {

/// Runs the script of `request` twice in one mode, and marks the results that did not repeat.
///
/// With a trace, only the first run is traced, and the results are those of the second. If the two
/// differ, a third run is traced to show where. If that agrees with the first, a fourth tells
/// whether tracing itself changes the results.
ModeRun run_script(const Subject& subject, const BenchOptions& options, Mode mode,
                   const RunnerRequest& request, Reporter& reporter);

} // namespace lockstep::bench
