#pragma once

#include "deploy/slurm/scheduler.hpp"

namespace lockstep::slurm {

struct SubmittedJob {
    std::string target; ///< also the name of its folder
    JobId id;
    fs::path pack; ///< see hold_pack; may be empty
};

/// The jobs of one `submit`, as `submission.json` in their folder records them.
struct Submission {
    fs::path folder;
    bool bench = false;
    std::vector<SubmittedJob> jobs;
    bool speed = false; ///< whether the benchmark is `bench speed`
};

/// A project's submissions are folders numbered from 1. Neither of these makes one.
fs::path next_submission_folder(const fs::path& project_dir);
/// Throws Error if there is none.
fs::path last_submission_folder(const fs::path& project_dir);
/// Makes the next one, which no other process gets.
fs::path make_submission_folder(const fs::path& project_dir);
/// Makes a submission in a folder of the user's choice the project's last, by a numbered link.
/// Does nothing if the project cannot be written.
void number_submission(const fs::path& project_dir, const fs::path& folder);

/// Queues the jobs in `submission.folder`, adding each to it. If Slurm refuses one, cancels the
/// others and throws. After an interrupt, those that were queued stay so.
void submit_jobs(const Scheduler& scheduler, const std::vector<JobPlan>& plans,
                 Submission& submission);

Submission read_submission(const fs::path& folder);
/// Throws Error for anything but a record of a known version.
Submission parse_submission(std::string_view text);

} // namespace lockstep::slurm
