#include "cli/submit_follow.hpp"

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "cli/environments.hpp"
#include "cli/submit_results.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <thread>

namespace lockstep::cli {
namespace {

using slurm::JobState;
using slurm::JobWatch;

std::vector<JobWatch> watches_of(const slurm::Scheduler& scheduler,
                                 const slurm::Submission& submission) {
    std::vector<JobWatch> watches;
    watches.reserve(submission.jobs.size());
    for (const slurm::SubmittedJob& job : submission.jobs) {
        watches.emplace_back(scheduler, job, submission.folder);
    }
    return watches;
}

std::string ways_back(const slurm::Submission& submission) {
    return fmt::format("`lockstep submit --collect {0}` waits and shows the results\n"
                       "`lockstep submit --cancel {0}` cancels",
                       shell_quote(shown_path(submission.folder)));
}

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
    JobRelay(Invocation& invocation, std::vector<JobWatch>& watches)
        : invocation_(invocation), console_(invocation.console()), watches_(watches) {}

    void until_all_are_over() {
        while (true) {
            bool more = false;
            for (JobWatch& watch : watches_) {
                more = (!watch.is_over() && relay(watch)) || more;
            }
            if (std::ranges::all_of(watches_, &JobWatch::is_over)) {
                return;
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(more ? 0 : 250));
            check_interrupt();
        }
    }

private:
    bool relay(JobWatch& watch) {
        const JobWatch::News news = watch.look();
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
        return news.more;
    }

    /// One job's output goes on byte for byte. Several take turns by whole lines, under their
    /// names.
    void show_output(const JobWatch& watch, const std::string& output) {
        if (invocation_.json()) {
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
            if (!line.empty() && (invocation_.has("--verbose") || !is_slurm_chatter(line))) {
                console_.status_line(lead + std::string(line.substr(line.rfind('\r') + 1)));
            }
        }
    }

    Invocation& invocation_;
    Console& console_;
    std::vector<JobWatch>& watches_;
    std::map<std::string, std::string> reasons_;
    std::map<std::string, std::string> steps_;
    std::map<std::string, std::string> unfinished_;
};

/// Takes all that there is to read, and shows none of it.
void catch_up(std::vector<JobWatch>& watches) {
    for (JobWatch& watch : watches) {
        while (!watch.is_over() && watch.look().more) {
            check_interrupt();
        }
    }
}

void show_standing(Invocation& invocation, const slurm::Submission& submission,
                   const std::vector<JobWatch>& watches) {
    if (invocation.json()) {
        invocation.console().print_json(submission_summary(submission, watches));
        return;
    }
    for (const JobWatch& watch : watches) {
        invocation.console().print(standing_of(watch));
    }
}

} // namespace

int follow_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
                const slurm::Submission& submission) {
    std::vector<JobWatch> watches = watches_of(scheduler, submission);
    try {
        JobRelay(invocation, watches).until_all_are_over();
    } catch (const Interrupted&) {
        std::vector<std::string> standing;
        std::ranges::transform(watches, std::back_inserter(standing), standing_of);
        return abandon_jobs(invocation, submission, Error(ErrorCode::interrupted, "interrupted"),
                            standing);
    } catch (const Error& error) {
        return abandon_jobs(invocation, submission, error);
    }
    return show_job_results(invocation, submission, watches);
}

int glance_at_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
                   const slurm::Submission& submission) {
    std::vector<JobWatch> watches = watches_of(scheduler, submission);
    catch_up(watches);
    if (std::ranges::all_of(watches, &JobWatch::is_over)) {
        return follow_jobs(invocation, scheduler, submission);
    }
    show_standing(invocation, submission, watches);
    return exit_no;
}

int cancel_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
                const slurm::Submission& submission) {
    std::vector<JobWatch> watches = watches_of(scheduler, submission);
    catch_up(watches);
    for (const JobWatch& watch : watches) {
        if (!watch.queue_entry().has_ended()) {
            if (!invocation.dry_run) {
                scheduler.cancel(watch.job().id);
            }
            invocation.console().status(
                fmt::format("{} job {}", invocation.dry_run ? "Would cancel" : "Cancelling",
                            watch.job().id.number));
        }
    }
    while (!invocation.dry_run && !invocation.has("--no-wait") &&
           !std::ranges::all_of(watches, &JobWatch::is_over)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(250));
        check_interrupt();
        catch_up(watches);
    }
    show_standing(invocation, submission, watches);
    return exit_done;
}

int leave_jobs(Invocation& invocation, const slurm::Scheduler& scheduler,
               const slurm::Submission& submission) {
    invocation.console().note(ways_back(submission));
    if (invocation.json()) {
        show_standing(invocation, submission, watches_of(scheduler, submission));
    } else {
        invocation.console().print(shown_path(submission.folder));
    }
    return exit_done;
}

int abandon_jobs(Invocation& invocation, const slurm::Submission& submission, const Error& error,
                 const std::vector<std::string>& standing) {
    const bool interrupted = error.code() == ErrorCode::interrupted;
    const char* const summary = "stopped watching, and cancelled nothing";
    const Error shown =
        (interrupted ? Error(error.code(), summary, standing) : error.within(summary))
            .with_hint(ways_back(submission));
    // Not thrown, because after an interrupt the advice would be to run the command again.
    invocation.console().error(shown);
    if (invocation.json()) {
        invocation.console().print_json(
            Json::Object{{"folder", submission.folder.string()}, {"error", job_error_json(shown)}});
    }
    return exit_failure;
}

} // namespace lockstep::cli
