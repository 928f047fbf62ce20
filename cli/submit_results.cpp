#include "cli/submit_results.hpp"

#include "base/text.hpp"
#include "bench/presentation.hpp"
#include "cli/bench.hpp"
#include "cli/bench_compare.hpp"
#include "cli/environments.hpp"
#include "deploy/slurm/scaling.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using slurm::JobWatch;

std::vector<std::string> result_folders(const JobWatch& watch) {
    std::vector<std::string> folders;
    for (const std::string& node : watch.record().nodes) {
        if (fs::is_directory(watch.folder() / node)) {
            folders.push_back(watch.folder() / node);
        }
    }
    return folders;
}

/// Under `-q` and `--json` the reader has not seen the log go by.
Error with_job_log(const Invocation& invocation, const Error& error, const JobWatch& watch) {
    std::vector<std::string> causes = error.causes();
    const std::string log = watch.log_end();
    if (const auto lines = split(trim(log), '\n');
        !lines[0].empty() && (invocation.has("--quiet") || invocation.json())) {
        const auto kept = static_cast<std::ptrdiff_t>(std::min<std::size_t>(lines.size(), 12));
        causes.push_back(join({lines.end() - kept, lines.end()}, "\n"));
    }
    std::string hint = error.hint();
    if (!log.empty()) {
        hint += fmt::format("{}the log is `{}`", hint.empty() ? "" : "\n",
                            shown_path(watch.folder() / slurm::log_file));
    }
    return {error.code(), error.what(), causes, hint};
}

struct Disagreement {
    std::string report;
    std::string baseline;
    bench::Mode mode;
    bench::Verdict verdict;
};

void note_disagreements(const bench::Comparison& comparison, bench::Mode mode, bench::Verdict from,
                        std::vector<Disagreement>& found) {
    const auto compared = comparison.modes.find(mode);
    for (std::size_t i = 0; compared != comparison.modes.end() && i < comparison.reports.size();
         ++i) {
        const std::string& name = comparison.reports[i].name;
        const bench::Verdict verdict = compared->second.verdict_of(i);
        if (verdict >= from && std::ranges::count(found, name, &Disagreement::report) == 0) {
            found.push_back(
                {name, comparison.reports[compared->second.baseline].name, mode, verdict});
        }
    }
}

/// Targets may round differently, but in strict mode one target's nodes must give the same bits.
std::vector<Disagreement> disagreements_in(const bench::Comparison& comparison) {
    std::vector<Disagreement> found;
    for (const bench::Mode mode : bench::all_modes) {
        note_disagreements(comparison, mode, bench::Verdict::different, found);
    }
    std::map<std::string, std::vector<bench::NamedReport>> by_target;
    for (const bench::NamedReport& named : comparison.reports) {
        by_target[named.report.target].push_back(named);
    }
    for (auto& [target, reports] : by_target) {
        if (reports.size() > 1) {
            note_disagreements(bench::compare_reports(std::move(reports)), bench::Mode::strict,
                               bench::Verdict::close, found);
        }
    }
    return found;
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

/// Ends a submission's benchmark: one comparison of all that came back.
class BenchResults {
public:
    BenchResults(Invocation& invocation, const std::vector<JobWatch>& watches)
        : invocation_(invocation) {
        for (const JobWatch& watch : watches) {
            for (const fs::path folder : result_folders(watch)) {
                read(watch.job().target, folder);
            }
        }
    }

    /// The first file that could not be read.
    const std::optional<Error>& failure() const { return failure_; }

    int show(Json::Object summary) {
        Console& console = invocation_.console();
        const int trained = show_scaling(summary);
        if (reports_.size() < 2) {
            return std::max(trained, show_single(std::move(summary)));
        }
        const bench::Comparison comparison = bench::compare_reports(std::move(reports_));
        const std::vector<Disagreement> found = disagreements_in(comparison);
        Json::Array names;
        for (const Disagreement& each : found) {
            names.emplace_back(each.report);
        }
        summary.emplace_back("disagreeing", names);
        const int compared = show_comparison(invocation_, comparison, summary);
        if (!invocation_.json() && comparison.mismatches.empty()) {
            print_disagreements(console, found, comparison.reports.size());
        }
        return std::max(trained, compared);
    }

private:
    void read(const std::string& target, const fs::path& folder) {
        fs::path file;
        try {
            if (const auto text = read_file_if_present(file = folder / "bench.json")) {
                reports_.push_back({target + '/' + folder.filename().string(),
                                    bench::parse_report(*text, shown_path(file))});
            }
            if (const auto text = read_file_if_present(file = folder / "scaling.json")) {
                scaling_.emplace_back(target, slurm::parse_scaling(*text));
            }
        } catch (const Error& error) {
            const Error failure = error.within(fmt::format("cannot use `{}`", shown_path(file)));
            invocation_.console().error(failure);
            failure_ = failure_.value_or(failure);
        }
    }

    int show_scaling(Json::Object& summary) const {
        int status = exit_done;
        Json::Array all;
        for (const auto& [target, scaling] : scaling_) {
            all.push_back(slurm::scaling_json(scaling).set("target", target));
            if (!invocation_.json()) {
                print_scaling(invocation_.console(), target, scaling);
            }
            if (!std::ranges::all_of(scaling.runs, &slurm::ScalingRun::weights_agree)) {
                invocation_.console().warning(
                    fmt::format("the nodes of `{}` ended training with different weights", target),
                    "`scaling.json` in the first node's folder has each node's hash");
                status = exit_no;
            }
        }
        summary.emplace_back("scaling", all);
        return status;
    }

    int show_single(Json::Object summary) const {
        Console& console = invocation_.console();
        int status = reports_.empty() ? exit_failure : show_report(invocation_, reports_[0].report);
        if (!reports_.empty()) {
            console.note("one node gives nothing to compare; `lockstep bench compare` takes its "
                         "`bench.json` with others");
            if (invocation_.value("--require") == "identical") {
                status = exit_no;
            }
        }
        if (invocation_.json()) {
            summary.insert(
                summary.end(),
                {{"strict", Json()}, {"native", Json()}, {"disagreeing", Json::Array()}});
            console.print_json(summary);
        }
        return status;
    }

    Invocation& invocation_;
    std::vector<bench::NamedReport> reports_;
    std::vector<std::pair<std::string, slurm::Scaling>> scaling_;
    std::optional<Error> failure_;
};

} // namespace

Json job_error_json(const Error& error) {
    std::vector<std::string> message{error.what()};
    message.insert(message.end(), error.causes().begin(), error.causes().end());
    return Json::Object{{"code", to_string(error.code())},
                        {"message", join(message, "\n")},
                        {"hint", error.hint()}};
}

Json::Object submission_summary(const slurm::Submission& submission,
                                const std::vector<JobWatch>& watches) {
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
                     const std::vector<JobWatch>& watches) {
    Console& console = invocation.console();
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
        summary.emplace_back("error", job_error_json(failures.front()));
    }
    if (submission.bench) {
        BenchResults results(invocation, watches);
        if (const auto& failure = results.failure(); failure && failures.empty()) {
            summary.emplace_back("error", job_error_json(*failure));
            status = exit_failure;
        }
        status = std::max(status, results.show(std::move(summary)));
    } else if (invocation.json()) {
        console.print_json(summary);
    }
    for (const Error& failure : failures) {
        console.error(failure);
    }
    return status;
}

} // namespace lockstep::cli
