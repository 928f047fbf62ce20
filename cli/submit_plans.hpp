#pragma once

#include "cli/invocation.hpp"
#include "deploy/slurm/job.hpp"
#include "project/project.hpp"

namespace lockstep::cli {

/// The options of `submit` that say what to ask Slurm for.
std::vector<Option> job_options();

struct PlannedJob {
    LockedTarget target;
    slurm::JobPlan plan; ///< without its folder
};

/// A job for each target that the command line names, from the manifest's settings and its own.
std::vector<PlannedJob> plan_jobs(Invocation& invocation, const Project& project);

} // namespace lockstep::cli
