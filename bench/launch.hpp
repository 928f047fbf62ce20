#pragma once

#include "bench/benchmark.hpp"
#include "bench/protocol.hpp"

namespace lockstep::bench {

/// Why the LibTorch runner cannot serve these options, or "".
std::string libtorch_obstacle(const Subject& subject, const BenchOptions& options);

/// Throws Error unless the runner went to its end, in `mode`, on the device that was asked for and
/// with the environment's own torch. Its code is `unsupported` if the LibTorch runner did not get
/// as far as the workloads, so that Python might.
RunnerReply launch_runner(const Subject& subject, const BenchOptions& options, Runner runner,
                          Mode mode, RunnerRequest request, Reporter& reporter);

} // namespace lockstep::bench
