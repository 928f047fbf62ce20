#pragma once

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "deploy/slurm/job.hpp"

namespace lockstep::slurm {

struct JobId {
    std::string number;
    std::string cluster; ///< empty for this machine's own
};

/// What Slurm says of a job.
struct QueueEntry {
    std::string state;  ///< such as `PENDING`; empty if Slurm has forgotten the job
    std::string reason; ///< why it waits
    std::string start;  ///< when it is expected to start, or ""

    bool has_ended() const;
};

/// Slurm's commands. Each method throws Error if its command is missing or fails.
class Scheduler {
public:
    explicit Scheduler(Variables variables);

    /// Has Slurm judge the request, without queueing anything.
    void check(const JobPlan& plan) const;
    /// Queues the script that lies in the job's folder.
    JobId submit(const JobPlan& plan) const;
    void cancel(const JobId& job) const;

    /// Asks the controller, and the accounts if it has forgotten and the cluster keeps any.
    QueueEntry find(const JobId& job) const;
    /// Those of the nodes that are down or do not answer. Never throws for a failed command.
    std::vector<std::string> failed_nodes(const JobId& job,
                                          const std::vector<std::string>& nodes) const;

private:
    ProcessResult ask(std::vector<std::string> arguments, const JobId& job = {},
                      std::string input = {}) const;
    Error refusal(const JobPlan& plan, const ProcessResult& reply) const;

    Variables variables_;
};

} // namespace lockstep::slurm
