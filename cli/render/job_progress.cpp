#include "cli/render/job_progress.hpp"

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "cli/frame/failures.hpp"
#include "project/project.hpp"
#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using slurm::JobState;
using slurm::JobWatch;

/// Empty for a reason that says nothing.
std::string waiting_in_words(const slurm::QueueEntry& entry) {
    const std::string& reason = entry.reason;
    std::string words = reason == "Resources"  ? "its nodes are busy"
                        : reason == "Priority" ? "other jobs are ahead of it"
                        : reason == "None"     ? ""
                                               : "Slurm's reason is `" + reason + '`';
    if (reason.starts_with("Partition") && reason.ends_with("Limit")) {
        words += ", so it asks for more than the partition allows and may never start";
    }
    return reason.empty() ? "" : words;
}

std::string standing_of(const JobWatch& watch) {
    const JobState state = watch.outcome().state;
    const std::string job =
        fmt::format("job {} of target `{}`", watch.job().id.number, watch.job().target);
    const slurm::QueueEntry& entry = watch.queue_entry();
    if (state != JobState::queued) {
        return state == JobState::running ? job + " is still running"
                                          : fmt::format("{} has ended: {}", job, to_string(state));
    }
    const std::string why = waiting_in_words(entry);
    return fmt::format("{} is still queued{}{}", job, why.empty() ? "" : ": " + why,
                       entry.start.empty() ? "" : "; it may start at " + entry.start);
}

std::string step_in_words(const std::string& step, const JobWatch& watch) {
    const std::vector<std::string>& nodes = watch.record().nodes;
    if (step == "prepare") {
        return fmt::format("Started job {} on {}", watch.job().id.number,
                           nodes.size() > 4 ? count_of(nodes.size(), "node")
                                            : list_in_words(nodes));
    }
    const char* const doing = step == "send"      ? "Sending the environment to"
                              : step == "install" ? "Installing on"
                              : step == "bench"   ? "Measuring"
                              : step == "scaling" ? "Training on up to"
                                                  : "Running on";
    return fmt::format("{} {} of `{}`", doing, count_of(nodes.size(), "node"), watch.job().target);
}

/// What srun says of its own workings as a job ends, which would bury the reason.
bool is_slurm_chatter(std::string_view line) {
    return line.starts_with("srun: got SIGCONT") || line.starts_with("srun: forcing job term") ||
           line.starts_with("srun: Job step aborted") || line.starts_with("srun: launch/slurm: ");
}

/// Passes the jobs' news on.
class JobRelay {
public:
    JobRelay(Invocation& invocation, const JobWatches& watches)
        : invocation_(invocation), console_(invocation.console), watches_(watches) {}

    void relay(const JobWatch& watch, const JobWatch::News& news) {
        const std::string why = waiting_in_words(watch.queue_entry());
        if (watch.queue_entry().state == "PENDING" && !why.empty() &&
            std::exchange(reasons_[watch.job().target], why) != why) {
            console_.status("Waiting: " + standing_of(watch));
        }
        for (const std::string& step : news.steps) {
            // An image follows the pack that carries lockstep.
            if (std::exchange(steps_[watch.job().target], step) != step) {
                console_.status(step_in_words(step, watch));
            }
        }
        show_output(watch, news.output);
        show_lines(watch, news.log);
    }

private:
    /// One job's output goes on byte for byte. Several take turns by whole lines, under their
    /// names.
    void show_output(const JobWatch& watch, const std::string& output) {
        if (invocation_.json) {
            return;
        }
        if (watches_.size() == 1) {
            console_.write(output);
            return;
        }
        std::string& held = unfinished_[watch.job().target];
        held += output;
        if (watch.is_over() && !held.empty() && !held.ends_with('\n')) {
            held += '\n';
        }
        std::size_t start = 0;
        for (std::size_t end = 0; (end = held.find('\n', start) + 1) != 0; start = end) {
            console_.write(watch.job().target + ": " + held.substr(start, end - start));
        }
        held.erase(0, start);
    }

    void show_lines(const JobWatch& watch, std::string_view log) {
        const std::string lead = watches_.size() > 1 ? watch.job().target + ": " : "";
        for (std::string_view line : split(log, '\n')) {
            // A progress bar redraws its line, of which the last state counts.
            line = line.substr(0, line.find_last_not_of('\r') + 1);
            if (!line.empty() && (invocation_.verbose || !is_slurm_chatter(line))) {
                console_.status_line(lead + std::string(line.substr(line.rfind('\r') + 1)));
            }
        }
    }

    Invocation& invocation_;
    Console& console_;
    const JobWatches& watches_;
    std::map<std::string, std::string> reasons_;
    std::map<std::string, std::string> steps_;
    std::map<std::string, std::string> unfinished_;
};

} // namespace

int show_jobs(Invocation& invocation, const slurm::Submission& submission, JobWatches watches,
              const VerdictOptions& options) {
    try {
        JobRelay relay(invocation, watches);
        follow_jobs(watches, std::bind_front(&JobRelay::relay, &relay));
    } catch (const Interrupted&) {
        return abandon_jobs(invocation, submission, std::nullopt, watches);
    } catch (const Error& error) {
        return abandon_jobs(invocation, submission, error);
    }
    return show_job_results(invocation, submission, watches, options);
}

void show_standing(Invocation& invocation, const slurm::Submission& submission,
                   const JobWatches& watches) {
    if (invocation.json) {
        invocation.console.print_json(submission_summary(submission, watches));
        return;
    }
    for (const JobWatch& watch : watches) {
        invocation.console.print(standing_of(watch));
    }
}

std::string ways_back(const slurm::Submission& submission) {
    return fmt::format("`lockstep submit --collect {0}` waits and shows the results\n"
                       "`lockstep submit --cancel {0}` cancels",
                       shell_quote(shown_path(submission.folder)));
}

int abandon_jobs(Invocation& invocation, const slurm::Submission& submission,
                 const std::optional<Error>& error, const JobWatches& watches) {
    std::vector<std::string> standing;
    std::ranges::transform(watches, std::back_inserter(standing), standing_of);
    const char* const summary = "stopped watching, and cancelled nothing";
    const Error shown =
        (error ? error->within(summary) : Error(ErrorCode::interrupted, summary, standing))
            .with_hint(ways_back(submission));
    // Not thrown, because after an interrupt the advice would be to run the command again.
    invocation.console.error(shown);
    if (invocation.json) {
        invocation.console.print_json(
            Json::Object{{"folder", submission.folder.string()},
                         {"error", error_json(shown, invocation.console)}});
    }
    return exit_failure;
}

} // namespace lockstep::cli
