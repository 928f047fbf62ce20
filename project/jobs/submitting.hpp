#pragma once

#include "deploy/slurm/submission.hpp"
#include "project/jobs/benchmarking.hpp"

namespace lockstep {

struct SubmitOptions {
    // Each of these that is given replaces the manifest's setting.
    std::optional<std::string> account;
    std::optional<std::string> partition;
    std::optional<std::string> nodes;
    std::optional<std::string> gpus;
    std::optional<std::string> time;
    std::optional<std::string> scratch;
    std::optional<std::string> program;
    std::vector<std::string> sbatch_options; ///< follow the manifest's

    /// Of which the image, the trust and the groups count.
    EnvironmentChoice choice{.groups = GroupChoice::only_when_asked()};
    bool all_targets = false;
    std::optional<std::string> out; ///< nothing for a numbered folder
    std::vector<std::string> command;

    bool bench = false; ///< in place of a command
    Measuring measuring;
    std::vector<std::string>
        bench_arguments; ///< `measuring`, as the nodes' `lockstep bench` takes it
    bool no_scaling = false;
    bool speed = false; ///< makes the benchmark `bench speed`
    std::vector<std::string> threads;
};

/// The jobs of one `submit`, a job for each target.
struct SubmissionPlan {
    Project project;
    fs::path folder;
    bool is_numbered = true; ///< if so, another process may yet take `folder`
    bool bench = false;
    std::vector<LockedTarget> targets;
    std::vector<slurm::JobPlan> jobs; ///< in the order of `targets`
};

/// Refuses whatever would fail on the nodes, and asks Slurm nothing.
SubmissionPlan plan_submission(const SubmitOptions& options, const Session& session);

/// Packs the environments and queues the jobs. `submission` gains each job as it is queued, so
/// that after a failure or an interruption it holds those that go on.
void queue_submission(SubmissionPlan plan, const slurm::Scheduler& scheduler,
                      slurm::Submission& submission, const Session& session);

/// The submission in `folder`, or else the project's last.
slurm::Submission find_submission(const std::optional<std::string>& folder, const Session& session);

} // namespace lockstep
