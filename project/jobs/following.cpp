#include "project/jobs/following.hpp"

#include "base/interrupt.hpp"
#include "project/project.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <thread>

namespace lockstep {
namespace {

constexpr std::chrono::milliseconds pause_between_looks(250);

void read_node_folder(const std::string& target, const fs::path& folder, NodeResults& results) {
    fs::path file;
    try {
        if (const auto text = read_file_if_present(file = folder / "bench.json")) {
            results.reports.push_back({target + '/' + folder.filename().string(),
                                       bench::parse_report(*text, shown_path(file))});
        }
        if (const auto text = read_file_if_present(file = folder / "speed.json")) {
            results.times.push_back({target + '/' + folder.filename().string(),
                                     speed::parse_report(*text, shown_path(file))});
        }
        if (const auto text = read_file_if_present(file = folder / "scaling.json")) {
            results.scaling.emplace_back(target, slurm::parse_scaling(*text));
        }
    } catch (const Error& error) {
        results.unreadable.push_back(
            error.within(fmt::format("cannot use `{}`", shown_path(file))));
    }
}

void note_disagreements(const bench::ReportComparison& comparison, bench::Mode mode,
                        bench::Verdict from, std::vector<Disagreement>& found) {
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

} // namespace

JobWatches watches_of(const slurm::Scheduler& scheduler, const slurm::Submission& submission) {
    JobWatches watches;
    watches.reserve(submission.jobs.size());
    for (const slurm::SubmittedJob& job : submission.jobs) {
        watches.emplace_back(scheduler, job, submission.folder);
    }
    return watches;
}

bool are_all_over(const JobWatches& watches) {
    return std::ranges::all_of(watches, &slurm::JobWatch::is_over);
}

void catch_up(JobWatches& watches) {
    for (slurm::JobWatch& watch : watches) {
        while (!watch.is_over() && watch.look().more) {
            check_interrupt();
        }
    }
}

void follow_jobs(
    JobWatches& watches,
    const std::function<void(const slurm::JobWatch&, const slurm::JobWatch::News&)>& on_news) {
    while (true) {
        bool more = false;
        for (slurm::JobWatch& watch : watches) {
            if (!watch.is_over()) {
                const slurm::JobWatch::News news = watch.look();
                on_news(watch, news);
                more = more || news.more;
            }
        }
        if (are_all_over(watches)) {
            return;
        }
        std::this_thread::sleep_for(more ? std::chrono::milliseconds(0) : pause_between_looks);
        check_interrupt();
    }
}

void cancel_jobs(JobWatches& watches, const slurm::Scheduler& scheduler, bool waits,
                 const Session& session) {
    catch_up(watches);
    for (const slurm::JobWatch& watch : watches) {
        if (!watch.queue_entry().has_ended()) {
            if (!session.dry_run) {
                scheduler.cancel(watch.job().id);
            }
            session.on_step(fmt::format("{} job {}",
                                        session.dry_run ? "Would cancel" : "Cancelling",
                                        watch.job().id.number));
        }
    }
    while (waits && !session.dry_run && !are_all_over(watches)) {
        std::this_thread::sleep_for(pause_between_looks);
        check_interrupt();
        catch_up(watches);
    }
}

bool is_slurm_chatter(std::string_view line) {
    return line.starts_with("srun: got SIGCONT") || line.starts_with("srun: forcing job term") ||
           line.starts_with("srun: Job step aborted") || line.starts_with("srun: launch/slurm: ");
}

std::vector<std::string> result_folders(const slurm::JobWatch& watch) {
    std::vector<std::string> folders;
    for (const std::string& node : watch.record().nodes) {
        if (fs::is_directory(watch.folder() / node)) {
            folders.push_back(watch.folder() / node);
        }
    }
    return folders;
}

NodeResults read_node_results(const JobWatches& watches) {
    NodeResults results;
    for (const slurm::JobWatch& watch : watches) {
        for (const fs::path folder : result_folders(watch)) {
            read_node_folder(watch.job().target, folder, results);
        }
    }
    return results;
}

std::vector<Disagreement> disagreements_in(const bench::ReportComparison& comparison) {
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

} // namespace lockstep
