#pragma once

#include "cli/invocation.hpp"
#include "deploy/slurm/submission.hpp"

namespace lockstep::cli {

/// Shows the jobs' progress and output until all have ended, then their results, and gives the
/// exit status. An interrupt ends only the watching.
int follow_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
                const slurm::Submission& submission);

/// The same for jobs that have ended; of others, says where they stand and gives `exit_no`.
int glance_at_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
                   const slurm::Submission& submission);

/// Cancels those that have not ended, and waits until they have.
int cancel_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
                const slurm::Submission& submission);

/// Tells the user how to come back to jobs that were just queued.
int leave_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
               const slurm::Submission& submission);

/// Says that the jobs go on although `error` has ended this program. Gives the exit status.
int abandon_jobs(Invocation& invocation, const slurm::Submission& submission, const Error& error,
                 const std::vector<std::string>& standing = {});

} // namespace lockstep::cli
