#pragma once

#include "bench/benchmark.hpp"
#include "bench/protocol.hpp"

namespace lockstep::bench {

/// Those that `options` select and that the target and the device can run. Throws Error if a
/// pattern selects none.
std::vector<Workload> workloads_for(const LockedTarget& target, const BenchOptions& options);

/// Runs and measures the request's workloads in one mode. The LibTorch runner has no Python, so
/// the Python runner follows it for those that need one. The target must have torch.
ModeRun run_suite(const Subject& subject, const BenchOptions& options, Runner runner, Mode mode,
                  RunnerRequest request, Reporter& reporter);

} // namespace lockstep::bench
