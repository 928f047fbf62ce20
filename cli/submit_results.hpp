#pragma once

#include "cli/invocation.hpp"
#include "deploy/slurm/watch.hpp"

namespace lockstep::cli {

/// `{code, message, hint}`, for a result that holds more than its error.
Json job_error_json(const Error& error);

/// `{folder, jobs}`, as `--json` describes a submission.
Json::Object submission_summary(const slurm::Submission& submission,
                                const std::vector<slurm::JobWatch>& watches);

/// Says what became of jobs that have all ended, compares their reports, and gives the status.
int show_job_results(Invocation& invocation, const slurm::Submission& submission,
                     const std::vector<slurm::JobWatch>& watches);

} // namespace lockstep::cli
