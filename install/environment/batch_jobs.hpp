#pragma once

#include "base/os/process.hpp"
#include "base/os/process_mark.hpp"

#include <set>
#include <sys/types.h>

namespace lockstep {

/// The batch job that a program with these variables is part of, as `slurm.ID.CLUSTER` or
/// `pbs.ID`. Empty outside a job. The start-up hook gives the same name.
std::string batch_job(const Variables& variables);
/// "job 4711".
std::string job_in_words(std::string_view job);

/// Asks the schedulers on this machine about jobs, as seldom as it can.
class Schedulers {
public:
    explicit Schedulers(Variables variables);

    /// Names a job that has begun, so that one later question can cover it too.
    void expect(const std::string& job);
    /// `unknown` if the job's scheduler is absent, does not answer, or hides the owner's jobs.
    Liveness state_of(const std::string& job, uid_t owner);

private:
    std::optional<ProcessResult> ask(const std::vector<std::string>& arguments) const;
    const std::string& slurm_setting(const std::string& name);
    void ask_slurm();

    Variables variables_;
    std::map<std::string, std::optional<Liveness>> states_;
    std::optional<std::map<std::string, std::string>> slurm_settings_;
};

} // namespace lockstep
