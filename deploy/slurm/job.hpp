#pragma once

#include "base/io/files.hpp"
#include "lockfiles/manifest/manifest.hpp"

namespace lockstep::slurm {

/// The files in a job's folder. Each node's results lie beside them, in a folder of its name.
inline constexpr std::string_view script_file = "job.sh";
inline constexpr std::string_view log_file = "job.log";
inline constexpr std::string_view output_file = "output.txt";
inline constexpr std::string_view status_file = "status";
inline constexpr std::string_view scaling_program_file = "scaling.py";

/// All that one job is to do. Paths are absolute, and the nodes must see them.
struct JobPlan {
    std::string target;
    JobSettings settings;
    ManifestFile manifest;      ///< where the settings can be written, for hints
    std::string device = "cpu"; ///< `cpu`, `cuda` or `ipu`
    fs::path folder;
    fs::path directory; ///< where the command runs

    fs::path pack;  ///< the job's own name for the pack, which it removes
    fs::path image; ///< a SIF or squashfs file; the pack then holds only lockstep, if anything

    std::vector<std::string> command; ///< empty for the benchmark
    std::vector<std::string> bench_arguments;
    bool speed = false;         ///< whether the benchmark is `bench speed`
    unsigned scaling_steps = 0; ///< of distributed training; 0 for none
};

/// What sbatch is asked for, one option a word. Throws Error for a setting that sbatch would
/// misread, or that would take the job out of lockstep's sight.
std::vector<std::string> sbatch_options(const JobPlan& plan);

/// The batch script, with those options as its `#SBATCH` lines.
std::string job_script(const JobPlan& plan);

} // namespace lockstep::slurm
