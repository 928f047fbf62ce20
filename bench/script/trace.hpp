#pragma once

// bench/script/ is what `bench --script` needs apart from the benchmark, of which it includes
// nothing. Its Python files are one package, which the runner imports from their text:
//   __init__.py, bootstrap.py   the entry, and that import
//   program.py, results.py      running the script, and finding what it leaves
//   tracer.py                   the trace, from digests.py, places.py and workers.py

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {
class JsonMapping;
}

namespace lockstep::bench {

/// An operator, and the line of the user's program that ran it.
struct OperatorPlace {
    std::string name;         ///< such as `aten.addmm.default`
    bool is_random = false;   ///< it may draw from a generator
    bool is_backward = false; ///< the line is then that of the forward operator, if there is one
    std::string file;         ///< from the current folder; empty if no code of the user's ran it
    std::uint64_t line = 0;
    std::string within; ///< `FILE:LINE` in a package other than torch, or ""
};

/// With digests of the tensors and numbers that went in, and of the tensors that came out.
struct TracedCall {
    std::uint32_t place = 0;
    std::uint32_t inputs = 0;
    std::uint32_t outputs = 0;
};

/// The operators that computed something, in order. Views and bare allocations are not among them.
struct Trace {
    std::vector<OperatorPlace> places;
    std::vector<TracedCall> calls;
    std::uint64_t left_out = 0; ///< how many came after the bounds in tracer.py were reached
};

/// Where two traces part.
struct Divergence {
    OperatorPlace place;
    bool same_inputs = false;
    std::uint64_t number = 0;  ///< among the calls of its trace, from 1
    std::uint64_t only_in = 0; ///< 1 or 2 if only that trace has this call, otherwise 0
};

/// What a mode's runs of a script showed, besides its results.
struct ScriptRecord {
    /// What was seeded differently in two runs whose results differ: `torch`, `random`, `numpy`,
    /// `default_rng` or `hash-order`.
    std::vector<std::string> unseeded;
    std::optional<Divergence> divergence; ///< between two traced runs whose results differ
    bool has_other_results = false;       ///< another run left a result that the reported one lacks
    bool is_changed_by_trace = false;     ///< traced runs agree, but not with untraced ones
    std::optional<Trace> trace;
};

/// The same JSON comes from the runner and goes into a report.
void map_trace(JsonMapping& json, Trace& trace);
void map_divergence(JsonMapping& json, Divergence& divergence);
void map_script_record(JsonMapping& json, ScriptRecord& record);

} // namespace lockstep::bench
