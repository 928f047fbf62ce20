#include "cli/render/jobs.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/presentation.hpp"
#include "cli/frame/failures.hpp"
#include "cli/render/speed.hpp"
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

/// Passes the jobs' news on.
class JobRelay {
public:
    JobRelay(Console& console, const JobWatches& watches) : console_(console), watches_(watches) {}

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
        if (console_.json) {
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
            if (!line.empty() && (console_.verbose || !is_slurm_chatter(line))) {
                console_.status_line(lead + std::string(line.substr(line.rfind('\r') + 1)));
            }
        }
    }

    Console& console_;
    const JobWatches& watches_;
    std::map<std::string, std::string> reasons_;
    std::map<std::string, std::string> steps_;
    std::map<std::string, std::string> unfinished_;
};

/// Under `-q` and `--json` the reader has not seen the log go by.
Error with_job_log(const Invocation& invocation, const Error& error, const JobWatch& watch) {
    std::vector<std::string> causes = error.causes();
    const std::string log = watch.log_end();
    if (const auto lines = split(trim(log), '\n');
        !lines[0].empty() && (invocation.console.quiet || invocation.console.json)) {
        const auto kept = static_cast<std::ptrdiff_t>(std::min<std::size_t>(lines.size(), 12));
        causes.push_back(join({lines.end() - kept, lines.end()}, "\n"));
    }
    const std::string place =
        fmt::format("the log is `{}`", shown_path(watch.folder() / slurm::log_file));
    return log.empty() ? error : error.with_causes(causes).with_further_hint(place);
}

void print_disagreements(Console& console, const std::vector<Disagreement>& found,
                         std::size_t nodes) {
    console.print("");
    for (const auto& [report, baseline, mode, verdict] : found) {
        const bool close = verdict == bench::Verdict::close;
        console.print(fmt::format("`{}` disagrees{}: in {} mode it is {}", report,
                                  report == baseline ? "" : fmt::format(" with `{}`", baseline),
                                  to_string(mode), close ? "close, not identical" : "different"),
                      close ? Console::Style::yellow : Console::Style::red);
    }
    if (found.empty()) {
        console.print(fmt::format("None of the {} nodes disagrees.", nodes), Console::Style::green);
    }
}

void print_scaling(Console& console, const std::string& target, const slurm::Scaling& scaling) {
    console.print(
        fmt::format("Training on `{}` with torch.distributed ({}):", target, scaling.backend));
    std::vector<std::vector<std::string>> rows{
        {"Nodes", "Step", "Speed-up", "Computing", "Slowest", "Loss", "Latency", "All-reduce"}};
    for (const slurm::ScalingRun& run : scaling.runs) {
        rows.push_back(
            {std::to_string(run.nodes.size()), bench::format_seconds(run.step_seconds()),
             fmt::format("{:.2f}x", scaling.runs.front().step_seconds() / run.step_seconds()),
             bench::format_seconds(run.slowest().compute_seconds), run.slowest().name,
             fmt::format("{:.6f}", run.loss),
             run.all_reduce ? bench::format_seconds(run.all_reduce->latency_seconds) : "-",
             run.all_reduce ? fmt::format("{:.3g} GB/s", run.bus_bytes_per_second() / 1e9) : "-"});
    }
    console.print_table(rows);
    const slurm::ScalingRun& widest = scaling.runs.back();
    const std::vector<std::string> transports = widest.transports();
    console.print(transports.empty()
                      ? fmt::format("{} did not tell its transport.", scaling.backend)
                      : fmt::format("{} used {}.", scaling.backend, list_in_words(transports)));
    if (std::ranges::any_of(transports,
                            [](const auto& each) { return each.starts_with("Socket"); })) {
        console.warning("NCCL used plain TCP, and so none of the cluster's fast network",
                        "if the site has a module with NCCL's plug-in for it, such as "
                        "`aws-ofi-nccl`, add that to the target's `modules`");
    }
    console.print(fmt::format("The slowest node is `{}`: it computes {:.2f} times as long as the "
                              "others.\n",
                              widest.slowest().name, widest.slowest_ratio()));
}

int show_scaling(Invocation& invocation, const NodeResults& results, Json::Object& summary) {
    int status = exit_done;
    Json::Array all;
    for (const auto& [target, scaling] : results.scaling) {
        all.push_back(slurm::scaling_json(scaling).set("target", target));
        print_scaling(invocation.console, target, scaling);
        if (!std::ranges::all_of(scaling.runs, &slurm::ScalingRun::weights_agree)) {
            invocation.console.warning(
                fmt::format("the nodes of `{}` ended training with different weights", target),
                "`scaling.json` in the first node's folder has each node's hash");
            status = exit_no;
        }
    }
    summary.emplace_back("scaling", all);
    return status;
}

int show_single(Invocation& invocation, const NodeResults& results, const VerdictOptions& options) {
    if (results.reports.empty()) {
        return exit_failure;
    }
    const int status = show_report(invocation, results.reports[0].report);
    invocation.console.note("one node gives nothing to compare; `lockstep bench compare` takes its "
                            "`bench.json` with others");
    return options.require == "identical" ? exit_no : status;
}

/// Ends a submission's benchmark: one comparison of all that came back.
int show_node_results(Invocation& invocation, NodeResults results, const VerdictOptions& options,
                      Json::Object summary) {
    Console& console = invocation.console;
    const int trained = show_scaling(invocation, results, summary);
    if (results.reports.size() < 2) {
        const int status = show_single(invocation, results, options);
        summary.insert(summary.end(),
                       {{"strict", Json()}, {"native", Json()}, {"disagreeing", Json::Array()}});
        console.print_json(summary);
        return std::max(trained, status);
    }
    const bench::ReportComparison comparison = bench::compare_reports(std::move(results.reports));
    const std::vector<Disagreement> found = disagreements_in(comparison);
    summary.emplace_back("disagreeing", transformed(found, &Disagreement::report));
    const int compared = show_comparison(invocation, comparison, options, summary);
    if (comparison.mismatches.empty()) {
        print_disagreements(console, found, comparison.reports.size());
    }
    return std::max(trained, compared);
}

/// Ends a submission with `--speed`. Without `--html`, the page goes into the submission's folder.
int show_node_times(Invocation& invocation, const fs::path& folder, NodeResults results,
                    VerdictOptions options, Json::Object summary) {
    const int trained = show_scaling(invocation, results, summary);
    if (results.times.empty()) {
        summary.emplace_back("speed", Json::Array());
        invocation.console.print_json(summary);
        return exit_failure;
    }
    if (options.html.empty()) {
        options.html = shown_path(folder / "speed.html");
    }
    summary.emplace_back("page", fs::absolute(options.html).string());
    show_speed(invocation, speed::compare(std::move(results.times)), options, summary);
    return trained;
}

/// `{folder, jobs}`, as `--json` describes a submission.
Json::Object submission_summary(const slurm::Submission& submission, const JobWatches& watches) {
    Json::Array jobs;
    for (const JobWatch& watch : watches) {
        const slurm::JobOutcome outcome = watch.outcome();
        const fs::path output = watch.folder() / slurm::output_file;
        jobs.emplace_back(
            Json::Object{{"target", watch.job().target},
                         {"id", watch.job().id.number},
                         {"state", to_string(outcome.state)},
                         {"status", submission.bench ? std::nullopt : outcome.command_status},
                         {"nodes", watch.record().nodes},
                         {"failed_nodes", outcome.failed_nodes},
                         {"log", (watch.folder() / slurm::log_file).string()},
                         {"output", submission.bench ? Json() : Json(output.string())},
                         {"results", result_folders(watch)}});
    }
    return {{"folder", submission.folder.string()}, {"jobs", jobs}};
}

/// Says what became of jobs that have all ended, compares their reports, and gives the status.
int show_job_results(Invocation& invocation, const slurm::Submission& submission,
                     const JobWatches& watches, const VerdictOptions& options) {
    Console& console = invocation.console;
    std::vector<Error> failures;
    int status = exit_done;
    for (const JobWatch& watch : watches) {
        if (const slurm::JobOutcome outcome = watch.outcome(); outcome.failure) {
            failures.push_back(with_job_log(invocation, *outcome.failure, watch));
            status = status != exit_done ? status : outcome.command_status.value_or(exit_failure);
        } else {
            console.status(fmt::format("Finished job {}; its files are in `{}`",
                                       watch.job().id.number, shown_path(watch.folder())));
        }
    }
    Json::Object summary = submission_summary(submission, watches);
    if (!failures.empty()) {
        summary.emplace_back("error", error_json(failures.front(), console));
    }
    if (submission.bench) {
        NodeResults results = read_node_results(watches);
        for (const Error& failure : results.unreadable) {
            console.error(failure);
        }
        if (!results.unreadable.empty() && failures.empty()) {
            summary.emplace_back("error", error_json(results.unreadable.front(), console));
            status = exit_failure;
        }
        const int shown =
            submission.speed
                ? show_node_times(invocation, submission.folder, std::move(results), options,
                                  std::move(summary))
                : show_node_results(invocation, std::move(results), options, std::move(summary));
        status = std::max(status, shown);
    } else {
        console.print_json(summary);
    }
    for (const Error& failure : failures) {
        console.error(failure);
    }
    return status;
}

} // namespace

int show_jobs(Invocation& invocation, const slurm::Submission& submission, JobWatches watches,
              const VerdictOptions& options) {
    try {
        JobRelay relay(invocation.console, watches);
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
    invocation.console.print_json(submission_summary(submission, watches));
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
    const std::vector<std::string> standing = transformed(watches, standing_of);
    const char* const summary = "stopped watching, and cancelled nothing";
    const Error shown =
        (error ? error->within(summary) : Error(ErrorCode::interrupted, summary, standing))
            .with_hint(ways_back(submission));
    // Not thrown, because after an interrupt the advice would be to run the command again.
    invocation.console.error(shown);
    invocation.console.print_json(Json::Object{{"folder", submission.folder.string()},
                                               {"error", error_json(shown, invocation.console)}});
    return exit_failure;
}

} // namespace lockstep::cli
