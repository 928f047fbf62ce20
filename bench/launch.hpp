#pragma once

#include "bench/benchmark.hpp"
#include "bench/protocol.hpp"

namespace lockstep::bench {

/// The files of the LibTorch runner, which lie beside the program or in `../libexec/lockstep`.
/// Empty if this build has none.
std::vector<fs::path> libtorch_runner_files();

/// Why the LibTorch runner cannot serve these options, or "".
std::string libtorch_obstacle(const Subject& subject, const BenchOptions& options);

/// A runner that has ended well.
class Launch {
public:
    /// Throws Error unless the runner went to its end, in `mode`, on the device that was asked for
    /// and with the environment's own torch. Its code is `unsupported` if the LibTorch runner did
    /// not get as far as the workloads, so that Python might.
    Launch(const Subject& subject, const BenchOptions& options, Runner runner, Mode mode,
           RunnerRequest request, Reporter& reporter);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;

    const RunnerReply& reply() const { return reply_; }

private:
    ProcessResult process_;
    RunnerReply reply_;
};

} // namespace lockstep::bench
