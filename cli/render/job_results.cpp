#include "cli/render/job_results.hpp"

#include "base/text.hpp"
#include "bench/presentation.hpp"
#include "cli/frame/failures.hpp"
#include "project/project.hpp"
#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using slurm::JobWatch;

/// Under `-q` and `--json` the reader has not seen the log go by.
Error with_job_log(const Invocation& invocation, const Error& error, const JobWatch& watch) {
    std::vector<std::string> causes = error.causes();
    const std::string log = watch.log_end();
    if (const auto lines = split(trim(log), '\n');
        !lines[0].empty() && (invocation.quiet || invocation.json)) {
        const auto kept = static_cast<std::ptrdiff_t>(std::min<std::size_t>(lines.size(), 12));
        causes.push_back(join({lines.end() - kept, lines.end()}, "\n"));
    }
    std::string hint = error.hint();
    if (!log.empty()) {
        hint += fmt::format("{}the log is `{}`", hint.empty() ? "" : "\n",
                            shown_path(watch.folder() / slurm::log_file));
    }
    return error.with_causes(causes).with_hint(hint);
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
        {"Nodes", "Step", "Speed-up", "Computing", "Slowest", "Loss"}};
    for (const slurm::ScalingRun& run : scaling.runs) {
        rows.push_back(
            {std::to_string(run.nodes.size()), bench::format_seconds(run.step_seconds()),
             fmt::format("{:.2f}x", scaling.runs.front().step_seconds() / run.step_seconds()),
             bench::format_seconds(run.slowest().compute_seconds), run.slowest().name,
             fmt::format("{:.6f}", run.loss)});
    }
    console.print_table(rows);
    const slurm::ScalingRun& widest = scaling.runs.back();
    console.print(fmt::format("The slowest node is `{}`: it computes {:.2f} times as long as the "
                              "others.\n",
                              widest.slowest().name, widest.slowest_ratio()));
}

int show_scaling(Invocation& invocation, const NodeResults& results, Json::Object& summary) {
    int status = exit_done;
    Json::Array all;
    for (const auto& [target, scaling] : results.scaling) {
        all.push_back(slurm::scaling_json(scaling).set("target", target));
        if (!invocation.json) {
            print_scaling(invocation.console, target, scaling);
        }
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

int show_single(Invocation& invocation, const NodeResults& results, const VerdictOptions& options,
                Json::Object summary) {
    Console& console = invocation.console;
    int status =
        results.reports.empty() ? exit_failure : show_report(invocation, results.reports[0].report);
    if (!results.reports.empty()) {
        console.note("one node gives nothing to compare; `lockstep bench compare` takes its "
                     "`bench.json` with others");
        if (options.require == "identical") {
            status = exit_no;
        }
    }
    if (invocation.json) {
        summary.insert(summary.end(),
                       {{"strict", Json()}, {"native", Json()}, {"disagreeing", Json::Array()}});
        console.print_json(summary);
    }
    return status;
}

/// Ends a submission's benchmark: one comparison of all that came back.
int show_node_results(Invocation& invocation, NodeResults results, const VerdictOptions& options,
                      Json::Object summary) {
    Console& console = invocation.console;
    const int trained = show_scaling(invocation, results, summary);
    if (results.reports.size() < 2) {
        return std::max(trained, show_single(invocation, results, options, std::move(summary)));
    }
    const bench::ReportComparison comparison = bench::compare_reports(std::move(results.reports));
    const std::vector<Disagreement> found = disagreements_in(comparison);
    Json::Array names;
    for (const Disagreement& each : found) {
        names.emplace_back(each.report);
    }
    summary.emplace_back("disagreeing", names);
    const int compared = show_comparison(invocation, comparison, options, summary);
    if (!invocation.json && comparison.mismatches.empty()) {
        print_disagreements(console, found, comparison.reports.size());
    }
    return std::max(trained, compared);
}

} // namespace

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
        status = std::max(
            status, show_node_results(invocation, std::move(results), options, std::move(summary)));
    } else if (invocation.json) {
        console.print_json(summary);
    }
    for (const Error& failure : failures) {
        console.error(failure);
    }
    return status;
}

} // namespace lockstep::cli
