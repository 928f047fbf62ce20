#pragma once

#include "bench/compare.hpp"
#include "bench/speed/report.hpp"
#include "deploy/slurm/scaling.hpp"
#include "deploy/slurm/watch.hpp"
#include "project/session.hpp"

namespace lockstep {

using JobWatches = std::vector<slurm::JobWatch>;

JobWatches watches_of(const slurm::Scheduler& scheduler, const slurm::Submission& submission);
bool are_all_over(const JobWatches& watches);
/// Takes all that there is to read, and passes none of it on.
void catch_up(JobWatches& watches);
/// Passes on the jobs' news until all have ended.
void follow_jobs(
    JobWatches& watches,
    const std::function<void(const slurm::JobWatch&, const slurm::JobWatch::News&)>& on_news);
/// Cancels the jobs that have not ended. If `waits`, returns only when they have.
void cancel_jobs(JobWatches& watches, const slurm::Scheduler& scheduler, bool waits,
                 const Session& session);

/// What srun says of its own workings as a job ends, which would bury the reason.
bool is_slurm_chatter(std::string_view line);

/// The folder of each node that sent results back.
std::vector<std::string> result_folders(const slurm::JobWatch& watch);

/// All that came back from a submission's benchmark.
struct NodeResults {
    std::vector<bench::NamedReport> reports;
    std::vector<speed::NamedReport> times;
    std::vector<std::pair<std::string, slurm::Scaling>> scaling; ///< with its target
    std::vector<Error> unreadable;
};

NodeResults read_node_results(const JobWatches& watches);

struct Disagreement {
    std::string report;
    std::string baseline;
    bench::Mode mode;
    bench::Verdict verdict;
};

/// Targets may round differently, but in strict mode one target's nodes must give the same bits.
std::vector<Disagreement> disagreements_in(const bench::ReportComparison& comparison);

} // namespace lockstep
