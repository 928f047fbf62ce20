#pragma once

// The library bench/ is the numerics benchmark: it runs a suite of torch workloads in an installed
// environment, records what came out, and compares the records of several machines.
//
// Running, which starts in this header:
//   suite         the table of workloads, whose code is suite.py and suite_python.py
//   suite_run     chooses the workloads that can run, and gives each to a runner that can
//   protocol      the RunnerRequest that a runner reads, and the RunnerReply that it writes
//   launch        starts one runner for one Mode, and checks that it ran as it was asked to
//   runner/       the two runners: runner.py, and a program that loads LibTorch
//   script_runs   the runs of a user's script; script/ has its part of the runner, and its trace
//   facts         what the reply says of the machine and its libraries
//   measure       hashes, samples and times the reply's tensors (see `tensor`), one result each
//   report        the Report that holds all this, and its JSON file, which is a stored format
//   report_file   how that file starts and is opened, as is that of speed/
//
// Comparing, which takes and returns values:
//   compare       judges each workload of each report against a baseline
//   causes        which of the recorded facts can explain a difference
//   script_findings  what a script's runs and traces show, in words
//   presentation  a comparison as JSON, CSV and words; page.cpp makes the HTML
//
// peers/ is no part of the library: it is Python that times lockstep against other installers.

#include "base/io/files.hpp"
#include "base/reporter.hpp"
#include "bench/report.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep::bench {

/// The installed environment to measure.
struct Subject {
    const LockedTarget& target;
    fs::path folder;      ///< the generation
    fs::path project_dir; ///< where the lock's relative paths start
    Variables inherited;  ///< the user's, before activation
};

enum class Runner { automatic, libtorch, python };

struct BenchOptions {
    std::vector<Mode> modes{all_modes.begin(), all_modes.end()};
    Runner runner = Runner::automatic;
    std::string device; ///< `cpu`, `cuda` or `ipu`; empty for the target's
    std::vector<std::string> launcher;
    std::vector<std::string> only;      ///< see is_selected
    bool quick = false;                 ///< times each workload only once
    fs::path script;                    ///< fingerprint its tensors instead of running the suite
    std::vector<std::string> arguments; ///< the script's
    bool trace = false;                 ///< also record the script's operators
    std::string label;
};

/// Throws Error if the target has none.
const LockedPackage& torch_of(const LockedTarget& target);
/// Throws Error if strict mode is to run on this machine, and its CPU is too old.
void check_strict_mode_fits(const Subject& subject, const BenchOptions& options);
/// A launcher may pass a secret on, as in `srun --export=HF_TOKEN=...`, and reports get shared.
std::vector<std::string> recorded_launcher(std::vector<std::string> words, const Variables& user);

/// `cuda` (torch's name for AMD's GPUs too), `ipu` or `cpu`.
std::string device_of(const TargetFacts& target);

/// Runs each mode in a process of its own. A wrong result is in the report; Error is thrown if
/// torch does not start, lacks the device, or is not the environment's own.
Report run_benchmark(const Subject& subject, const BenchOptions& given, Reporter& reporter);

/// A few workloads, through Python, on the target's device and with its own `numerics`.
ModeRun check_installation(const Subject& subject, Reporter& reporter);

} // namespace lockstep::bench
