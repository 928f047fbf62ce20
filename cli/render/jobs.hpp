#pragma once

#include "cli/render/bench.hpp"
#include "project/jobs/following.hpp"

namespace lockstep::cli {

/// Shows the jobs' progress and output until all have ended, then their results, and gives the
/// exit status. An interrupt ends only the watching.
int show_jobs(Invocation& invocation, const slurm::Submission& submission, JobWatches watches,
              const VerdictOptions& options);

/// Says where each job stands.
void show_standing(Invocation& invocation, const slurm::Submission& submission,
                   const JobWatches& watches);

/// The commands with which to come back to the jobs.
std::string ways_back(const slurm::Submission& submission);

/// Says that the jobs go on although `error`, or without one an interrupt, has ended this program.
/// Gives the exit status.
int abandon_jobs(Invocation& invocation, const slurm::Submission& submission,
                 const std::optional<Error>& error, const JobWatches& watches = {});

} // namespace lockstep::cli
