#pragma once

#include "bench/benchmark.hpp"
#include "bench/protocol.hpp"

namespace lockstep::bench {

/// Why the LibTorch runner cannot serve these options, or "".
std::string libtorch_obstacle(const Subject& subject, const BenchOptions& options);

/// A runner that has ended well.
class FinishedRunner {
public:
    /// Throws Error unless the runner went to its end, in `mode`, on the device that was asked for
    /// and with the environment's own torch. Its code is `unsupported` if the LibTorch runner did
    /// not get as far as the workloads, so that Python might.
    FinishedRunner(const Subject& subject, const BenchOptions& options, Runner runner, Mode mode,
                   RunnerRequest request, Reporter& reporter);
    FinishedRunner(const FinishedRunner&) = delete;
    FinishedRunner& operator=(const FinishedRunner&) = delete;

    const RunnerReply& reply() const { return reply_; }

private:
    ProcessResult process_;
    RunnerReply reply_;
};

} // namespace lockstep::bench
