#pragma once

#include "base/error.hpp"

#include <filesystem>
#include <optional>

namespace lockstep::slurm {

struct NodeFailure {
    std::string node;
    std::string step;
    int status = 0;
};

/// A job's `status` file. The job appends a line as each thing happens, and lockstep adds what
/// Slurm said at the end, which Slurm itself forgets within minutes.
struct JobRecord {
    std::vector<std::string> nodes;      ///< empty until the job starts
    std::string storage;                 ///< holds a folder for each node, on that node's own disk
    std::vector<std::string> allocation; ///< srun's options for the job's account and partition
    std::vector<std::string> steps;      ///< begun: `prepare`, `send`, `install`, `command`...
    std::vector<NodeFailure> failures;
    std::vector<std::string> left; ///< the nodes that returned what they could and cleaned up
    bool stopped = false;          ///< Slurm told the script to stop
    std::optional<int> exit_status;
    std::string slurm_state;
    std::vector<std::string> down; ///< the nodes that Slurm gave up
};

/// Skips lines that it does not know, and an unfinished last one.
JobRecord parse_job_record(std::string_view text);

enum class JobState {
    queued,
    running,
    completed,
    failed,
    cancelled,
    time_limit,
    node_failed,
    out_of_memory,
    preempted,
    unknown,
};
/// As `--json` has it.
std::string_view to_string(JobState state);

struct JobOutcome {
    JobState state = JobState::unknown;
    /// The status of the user's command, if that is what ended the job.
    std::optional<int> command_status;
    std::vector<std::string> failed_nodes;
    std::optional<Error> failure; ///< in words, unless the job completed
};

/// What became of a job that has ended. `log` is the end of its log, which lies in `folder`.
JobOutcome judge_job(const std::string& number, const std::string& target, const JobRecord& record,
                     std::string_view log, const std::filesystem::path& folder);

} // namespace lockstep::slurm
