#pragma once

#include "base/io/sha256.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::bench {

/// For a Workload's `kind`.
constexpr bool uses_no_torch(std::string_view kind) {
    return kind == "python" || kind == "numpy" || kind == "hash";
}

/// One entry of the suite, whose functions are in suite.py or suite_python.py.
struct Workload {
    std::string_view name;
    std::string_view summary;
    std::string_view inputs;
    std::string_view compute;
    std::string_view expect;
    /// `host` runs on the CPU for every device. `matmul` and `conv` name the TF32 switch that
    /// applies. `python`, `numpy` and `hash` use no torch. `plain` is anything else.
    std::string_view kind = "plain";
    double operations = 0; ///< floating-point ones in a run, where a rate means something
    std::string_view dtype = "float32";

    /// Whether the output has a row for each step of training, with the loss first.
    bool trains() const { return compute == "train"; }
    bool needs_python() const { return uses_no_torch(kind); }
    /// Whether it differs on every run in native mode, where it would say nothing of a machine.
    bool is_strict_only() const { return kind == "hash" || compute == "index_gradient"; }
};

std::span<const Workload> suite();
/// Null if the suite has none of that name.
const Workload* find_workload(std::string_view name);
std::string_view suite_source();
std::string_view python_suite_source();
/// Changes with the workloads' code, but not with its comment lines.
Sha256 suite_digest();
/// The workloads of this suite or of an earlier edition, whose results are comparable because an
/// edition only adds workloads. Empty for any other digest.
std::span<const Workload> suite_edition(const Sha256& digest);

/// Whether one of the patterns, in which `*` is any text, is `name` or the part of it before a `-`
/// or a `.`. No pattern selects everything.
bool is_selected(std::string_view name, const std::vector<std::string>& patterns);
/// Throws Error for a pattern that selects none of `names`.
void check_selection(const std::vector<std::string>& names,
                     const std::vector<std::string>& patterns);

} // namespace lockstep::bench
