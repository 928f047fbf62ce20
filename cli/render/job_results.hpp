#pragma once

#include "cli/render/bench.hpp"
#include "project/jobs/following.hpp"

namespace lockstep::cli {

/// `{folder, jobs}`, as `--json` describes a submission.
Json::Object submission_summary(const slurm::Submission& submission, const JobWatches& watches);

/// Says what became of jobs that have all ended, compares their reports, and gives the status.
int show_job_results(Invocation& invocation, const slurm::Submission& submission,
                     const JobWatches& watches, const VerdictOptions& options);

} // namespace lockstep::cli
