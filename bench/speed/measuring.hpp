#pragma once

#include "bench/benchmark.hpp"
#include "bench/speed/report.hpp"

namespace lockstep::speed {

struct Workload {
    std::string_view name; ///< as in worker.py
    std::string_view summary;
};

inline constexpr std::array<Workload, 3> built_in_workloads{{
    {"matmul", "the product of two 4096 × 4096 matrices"},
    {"cnn", "a training step of ResNet-18 on 16 images of 224 × 224"},
    {"transformer", "a training step of 4 GPT-2 blocks on 4 × 256 tokens"},
}};

/// The names of those that `only` selects. Throws Error for a pattern that selects none.
std::vector<std::string> chosen_workloads(const std::vector<std::string>& only);

/// The numbers in `lists`, which are split at commas, in ascending order. Throws Error for anything
/// else.
std::vector<std::uint64_t> parse_threads(const std::vector<std::string>& lists);

/// Runs in the one mode that `given` names, or else with the target's own `numerics`. Without
/// `threads`, it doubles them up to what the runner's machine allows.
Report measure(const bench::Subject& subject, const bench::BenchOptions& given,
               const std::vector<std::uint64_t>& threads, Reporter& reporter);

} // namespace lockstep::speed
