#pragma once

#include "bench/compare.hpp"

namespace lockstep::bench {

/// What was recorded that can make two reports' results for a workload differ. Both must have one.
/// Never empty: where nothing can, the factor is `unknown`.
std::vector<NumericCause> find_causes(const NamedReport& baseline, const NamedReport& other,
                                      Mode mode, std::string_view workload);

/// Whether a run had TF32 on for a kind of workload. A script may use any kind.
bool uses_tf32(const ModeRun& run, std::string_view kind);

/// The factor in words, such as "CPU kernels".
std::string factor_title(std::string_view factor);

} // namespace lockstep::bench
