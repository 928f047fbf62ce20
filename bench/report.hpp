#pragma once

#include "base/io/sha256.hpp"
#include "base/os/process.hpp"
#include "base/timestamp.hpp"
#include "bench/script/trace.hpp"
#include "bench/tensor.hpp"

#include <array>

namespace lockstep::bench {

/// A reader refuses a higher one. Members may be added without raising it.
inline constexpr int report_version = 1;

enum class Mode { strict, native };
inline constexpr std::array all_modes{Mode::strict, Mode::native};
std::string_view to_string(Mode mode);

/// Seconds for one run, after a run that warms up.
struct Timing {
    std::uint64_t runs = 0;
    double median = 0;
    double fastest = 0;
    double spread = 0; ///< between the first and third quartiles
};

/// Of every element, against the float64 reference.
struct Accuracy {
    double largest_error = 0;
    double tolerance_used = 0; ///< the largest error as a share of its own element's tolerance
    std::uint64_t outside = 0; ///< how many elements exceed theirs
};

struct TrainingStep {
    Sha256 sha256; ///< of the loss and the weights after the step
    double loss = 0;
};

/// What one workload gave in one mode.
struct WorkloadResult {
    std::string name;
    std::string kind;    ///< a Workload's, or `script`
    std::string failure; ///< why there is no output; the members below are then empty

    NumberType type = NumberType::float32;
    Shape shape;
    Sha256 sha256; ///< of the output's bytes
    std::uint64_t non_finite = 0;
    double norm = 0;           ///< Euclidean, of the finite elements
    double norm_tolerance = 0; ///< the same of their tolerances; 0 for an exact workload
    /// The elements at sample_indices, and how far each may lie from the true value.
    std::vector<double> values;
    std::vector<double> tolerances;
    std::vector<TrainingStep> steps;
    /// Whether the tolerances or the accuracy that a report's file held were not those of its run.
    bool has_edited_tolerances = false;

    std::optional<bool> repeatable; ///< whether the last run gave the bits of the first

    // A script's tensors have none of these.
    std::optional<Accuracy> accuracy;
    std::optional<Timing> timing;
    double operations = 0;

    /// Why this result is wrong whatever others gave, or "".
    std::string fault() const;
};

/// Named as in docs/reference/benchmark.md. One that is unknown or does not apply is absent.
using Facts = std::map<std::string, std::string, std::less<>>;

/// One start of a runner. A launcher may put each on another machine, so each has its own facts.
struct ModeRun {
    Facts facts;
    Variables variables;                ///< those that steer numerics, as the runner saw them
    std::vector<std::string> libraries; ///< numerical ones that it had loaded
    std::string torch_config;
    std::vector<WorkloadResult> results;
    ScriptRecord script;

    const WorkloadResult* find(std::string_view name) const;
    std::string fact(std::string_view name) const { return variable(facts, name); }
};

struct Report {
    std::string label; ///< the user's name for it, or ""
    std::string id;    ///< random, to tell a copy from a second run; "" in early reports
    std::string lockstep_version;
    Timestamp created;
    std::string suite; ///< `built-in`, or a script's file name
    Sha256 suite_digest;
    std::vector<std::string> only;
    bool quick = false;
    std::string runner; ///< `libtorch` or `python`
    std::vector<std::string> launcher;

    std::string target;
    Sha256 lock_digest;        ///< of the target's section
    Sha256 environment_digest; ///< as `verify` gives it
    std::uint64_t damaged_files = 0;
    std::vector<std::string> edited; ///< the packages that `lockstep edit` had opened

    std::map<Mode, ModeRun> runs; ///< never empty

    const ModeRun* run(Mode mode) const;
    const WorkloadResult* find(Mode mode, std::string_view workload) const;
    /// Whether other programs kept the machine so busy that the timings say little.
    bool was_busy() const;
    /// Whether a script gave other bits from one run to the next in that mode.
    bool script_varies(Mode mode) const;
    const ModeRun& any_run() const { return runs.begin()->second; }
};

std::string render_report(const Report& report);
/// Throws Error, naming `file`, for anything but a whole report of a known version.
Report parse_report(std::string_view text, const std::string& file);

/// Strict mode's time over native mode's, for one workload or as the geometric mean of all.
std::optional<double> strict_cost(const Report& report, std::string_view workload = {});

} // namespace lockstep::bench
