#include "install/environment/batch_jobs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

struct JobName {
    std::string_view scheduler;
    std::string_view id;
    std::string_view cluster;
};

JobName parse_job_name(std::string_view job) {
    JobName name{.scheduler = take_field(job, '.')};
    name.id = name.scheduler == "slurm" ? take_field(job, '.') : std::exchange(job, {});
    name.cluster = job;
    return name;
}

} // namespace

std::string batch_job(const Variables& variables) {
    if (const std::string id = variable(variables, "SLURM_JOB_ID"); !id.empty()) {
        return fmt::format("slurm.{}.{}", id, variable(variables, "SLURM_CLUSTER_NAME"));
    }
    const std::string id = variable(variables, "PBS_JOBID");
    return id.empty() ? "" : "pbs." + id;
}

std::string job_in_words(std::string_view job) {
    return fmt::format("job {}", parse_job_name(job).id);
}

Schedulers::Schedulers(Variables variables) : variables_(std::move(variables)) {
    // These would leave jobs out of the list.
    std::erase_if(variables_, [](const auto& entry) {
        return entry.first.starts_with("SQUEUE_") || entry.first == "SLURM_CLUSTERS";
    });
}

void Schedulers::expect(const std::string& job) {
    states_.try_emplace(job);
}

std::optional<ProcessResult> Schedulers::ask(const std::vector<std::string>& arguments) const try {
    return run_process({.arguments = arguments, .variables = variables_});
} catch (const Error&) {
    return std::nullopt;
}

const std::string& Schedulers::slurm_setting(const std::string& name) {
    if (!slurm_settings_) {
        slurm_settings_.emplace();
        const std::string text = ask({"scontrol", "show", "config"}).value_or(ProcessResult{}).out;
        for (std::string_view line : split(text, '\n')) {
            const std::string_view key = trim(take_field(line, '='));
            slurm_settings_->emplace(key, trim(line));
        }
    }
    return (*slurm_settings_)[name];
}

/// Settles only the jobs that were known before the question: a later one is missing from the list
/// although it runs.
void Schedulers::ask_slurm() {
    const auto reply = ask({"squeue", "--noheader", "--all", "--format=%A"});
    const bool answered = reply && reply->status == 0;
    const std::vector<std::string_view> listed =
        answered ? split_words(reply->out) : std::vector<std::string_view>();
    const std::set<std::string_view> active(listed.begin(), listed.end());
    for (auto& [job, state] : states_) {
        if (const JobName name = parse_job_name(job); !state && name.scheduler == "slurm") {
            const std::string here = answered ? slurm_setting("ClusterName") : "";
            const bool elsewhere = !here.empty() && !name.cluster.empty() && name.cluster != here;
            state = !answered || elsewhere     ? Liveness::unknown
                    : active.contains(name.id) ? Liveness::alive
                                               : Liveness::dead;
        }
    }
}

Liveness Schedulers::state_of(const std::string& job, uid_t owner) {
    std::optional<Liveness>& state = states_[job];
    const JobName name = parse_job_name(job);
    if (!state && name.scheduler == "slurm") {
        ask_slurm();
    } else if (!state) {
        constexpr int pbs_job_finished = 35;
        constexpr int pbs_no_such_job = 153;
        const bool is_id = name.scheduler == "pbs" && !name.id.empty() && is_digit(name.id[0]);
        const auto reply = is_id ? ask({"qstat", std::string(name.id)}) : std::nullopt;
        const int status = reply ? reply->status : -1;
        state = status == 0                                               ? Liveness::alive
                : status == pbs_job_finished || status == pbs_no_such_job ? Liveness::dead
                                                                          : Liveness::unknown;
    }
    const bool hidden = state == Liveness::dead && name.scheduler == "slurm" &&
                        owner != ::geteuid() &&
                        slurm_setting("PrivateData").find("jobs") != std::string::npos;
    return hidden ? Liveness::unknown : *state;
}

} // namespace lockstep
