#pragma once

#include "bench/protocol.hpp"

namespace lockstep::bench {

/// Hashes, samples and times a workload's output, and checks it against its reference.
WorkloadResult measure_workload(const RawResult& raw, const Workload& workload);

/// Hashes and samples a script's tensors, keeping as many values as a report has room for. Throws
/// Error if there are none, or too many.
std::vector<WorkloadResult> measure_tensors(const std::vector<RawResult>& raw);

} // namespace lockstep::bench
