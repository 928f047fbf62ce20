#pragma once

#include "deploy/slurm/outcome.hpp"
#include "deploy/slurm/submission.hpp"

#include <chrono>

namespace lockstep::slurm {

/// Follows one job through its files, and through Slurm as seldom as will do.
class JobWatch {
public:
    JobWatch(const Scheduler& scheduler, SubmittedJob job, const fs::path& submission_folder);

    /// What was added to the job's files since the last look. Lines of the log are whole.
    struct News {
        std::vector<std::string> steps;
        std::string log;
        std::string output;
        bool more = false; ///< the files hold more than was taken
    };
    /// Never waits. Once the job has ended, records why and releases its pack. Throws Error if
    /// Slurm has not answered for minutes.
    News look();

    const SubmittedJob& job() const { return job_; }
    const fs::path& folder() const { return folder_; }
    const JobRecord& record() const { return record_; }
    const QueueEntry& queue_entry() const { return entry_; }
    /// Whether it has ended and all its news was given.
    bool is_over() const { return over_; }
    /// `queued` or `running` until it is over.
    JobOutcome outcome() const;
    /// The last 64 kB of its log.
    std::string log_end() const;

private:
    using Clock = std::chrono::steady_clock;

    void ask_slurm();
    bool files_have_settled();
    void conclude();

    const Scheduler& scheduler_;
    SubmittedJob job_;
    fs::path folder_;
    JobRecord record_;
    QueueEntry entry_{"PENDING"};
    bool over_ = false;
    std::uint64_t log_read_ = 0;
    std::uint64_t output_read_ = 0;
    Clock::time_point asked_;
    std::optional<Clock::time_point> answered_;
    std::optional<Clock::time_point> ended_;
    Clock::duration pause_{};
};

} // namespace lockstep::slurm
