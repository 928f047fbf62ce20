#pragma once

#include "base/io/sha256.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::bench {

/// One entry of the suite, whose functions are in suite.py.
struct Workload {
    std::string_view name;
    std::string_view summary;
    std::string_view inputs;
    std::string_view compute;
    std::string_view expect;
    /// `host` runs on the CPU for every device. `matmul` and `conv` name the TF32 switch that
    /// applies. `plain` is anything else.
    std::string_view kind = "plain";
    double operations = 0; ///< floating-point ones in a run, where a rate means something
    std::string_view dtype = "float32";

    /// Whether the output has a row for each step of training, with the loss first.
    bool trains() const { return compute == "train"; }
};

std::span<const Workload> suite();
std::string_view suite_source();
/// Changes with the workloads' code, but not with its comment lines.
Sha256 suite_digest();

/// Whether one of the patterns, in which `*` is any text, is `name` or the part of it before a `-`
/// or a `.`. No pattern selects everything.
bool is_selected(std::string_view name, const std::vector<std::string>& patterns);
/// Throws Error for a pattern that selects none of `names`.
void check_selection(const std::vector<std::string>& names,
                     const std::vector<std::string>& patterns);

} // namespace lockstep::bench
