#pragma once

// bench/speed/ is `bench speed`: time by number of threads, or on a GPU by precision.
//
//   measuring   has the Python runner execute driver.py, which starts worker.py for each number
//   report      the Report of one machine, and its JSON file, which is a stored format
//   findings    why a curve bends, and why one machine is faster than another
//   comparison  several reports as one table, JSON and CSV; page.cpp and `chart` make the HTML

#include "base/json.hpp"
#include "bench/report.hpp"

namespace lockstep::speed {

/// A reader refuses a higher one. Members may be added without raising it.
inline constexpr int report_version = 1;

/// A CPU is what the system schedules a thread on: a core, or one of a core's hyperthreads.
struct Cpus {
    std::uint64_t total = 1;   ///< of the machine
    std::uint64_t allowed = 1; ///< by the affinity mask
    std::uint64_t usable = 1;  ///< also within the control group's quota and Slurm's allocation
    std::uint64_t cores = 1;   ///< that the usable ones can spread over
    std::string instructions;  ///< the widest vector instructions, such as `AVX-512`; may be empty
};

/// One workload on one number of threads, in one precision.
struct Point {
    std::string workload;
    std::uint64_t threads = 1;
    std::string precision; ///< empty for a script
    double seconds = 0;    ///< the median
    double fastest = 0;
    double slowest = 0;
    std::uint64_t runs = 0;
    double busy_cpus = 0;  ///< the workload's CPU time over the time that passed
    double other_cpus = 0; ///< the same of all other programs, on the allowed CPUs
    double operations = 0; ///< floating-point ones in a run; 0 for a script
    double bytes = 0;      ///< an estimate of what a run moves to and from memory; 0 for a script
    double startup_seconds = 0; ///< what importing torch takes, for a script that does

    // Against the workload's first point, which has the fewest threads and float32.
    double speedup = 1;
    std::optional<double> efficiency; ///< the speed-up over the growth in threads

    std::optional<double> gflops() const;
};

struct Bandwidth {
    std::uint64_t threads = 1;
    double bytes_per_second = 0;
};

struct Report {
    std::string label; ///< the user's name for it, or ""
    std::string id;    ///< random, to tell a copy from a second run
    std::string lockstep_version;
    Timestamp created;
    std::vector<std::string> launcher;
    std::string target;
    Sha256 lock_digest; ///< of the target's section
    std::string mode;   ///< `strict` or `native`
    bool quick = false;
    std::string script;    ///< its file's name; empty for the built-in workloads
    std::string arguments; ///< a digest of the script's, which may hold secrets
    std::optional<Sha256> script_digest;

    bench::Facts facts;
    Cpus cpus;
    std::vector<Point> points; ///< never empty; by workload, then by threads
    std::vector<Bandwidth> memory;

    std::string fact(std::string_view name) const { return variable(facts, name); }
    /// False where the points are a GPU's precisions.
    bool is_by_threads() const { return fact("device") == "cpu" || !script.empty(); }
    /// The name of the CPU or GPU that computed.
    std::string hardware() const { return fact(fact("device") == "cpu" ? "cpu" : "accelerator"); }
    std::vector<std::string> workloads() const;
    std::vector<Point> curve(std::string_view workload) const;
    std::optional<double> bandwidth(std::uint64_t threads) const;
};

struct NamedReport {
    std::string name;
    Report report;
};

/// Fills in `cpus`, `points` and `memory` from the members that driver.py and a report both have.
/// Throws Error if they make no sense.
void read_measurements(const Json& json, Report& report);
Json point_json(const Point& point);
Json report_json(const Report& report);

/// Whether `text` says that it is such a report, even if it is damaged.
bool is_report(std::string_view text);
/// Throws Error, naming `file`, for anything but a whole report of a known version.
Report parse_report(std::string_view text, const std::string& file);

} // namespace lockstep::speed
