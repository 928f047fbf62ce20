#include "deploy/slurm/watch.hpp"

#include "base/io/bytes.hpp"
#include "deploy/slurm/job_packs.hpp"

#include <algorithm>
#include <fcntl.h>

namespace lockstep::slurm {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::size_t most_news = 1 << 20;

/// Opened afresh each time, which is when NFS looks for another host's writes.
std::string read_job_file(const fs::path& path, std::uint64_t offset, std::size_t most) {
    if (!fs::exists(path)) {
        return {};
    }
    const File file = File::open_to_read(path);
    return read_part(file, offset,
                     std::min<std::uint64_t>(most, std::max(file.size(), offset) - offset));
}

} // namespace

JobWatch::JobWatch(const Scheduler& scheduler, SubmittedJob job, const fs::path& submission_folder)
    : scheduler_(scheduler), job_(std::move(job)), folder_(submission_folder / job_.target) {}

JobWatch::News JobWatch::look() {
    const std::size_t steps_seen = record_.steps.size();
    const auto read_record = [this] {
        record_ = parse_job_record(read_file_if_present(folder_ / status_file).value_or(""));
    };
    read_record();
    if (!record_.slurm_state.empty()) {
        entry_ = {record_.slurm_state};
    } else if (!entry_.has_ended()) {
        ask_slurm();
        read_record();
    }
    const bool last = entry_.has_ended() && files_have_settled();
    News news{.log = read_job_file(folder_ / log_file, log_read_, most_news),
              .output = read_job_file(folder_ / output_file, output_read_, most_news)};
    news.more = news.log.size() == most_news || news.output.size() == most_news;
    if (const std::size_t whole = news.log.rfind('\n') + 1;
        news.log.size() == most_news ? whole > 0 : !last || news.more) {
        news.log.resize(whole);
    }
    log_read_ += news.log.size();
    output_read_ += news.output.size();
    for (std::size_t i = steps_seen; i < record_.steps.size(); ++i) {
        news.steps.push_back(record_.steps[i]);
    }
    if (last && !news.more) {
        conclude();
    }
    return news;
}

void JobWatch::ask_slurm() {
    // A controller serves a whole cluster, so it is asked often only while the job is ending.
    const bool ending = record_.stopped || record_.exit_status;
    const Clock::time_point now = Clock::now();
    if (answered_ &&
        now - asked_ < (ending ? std::min<Clock::duration>(pause_, seconds(1)) : pause_)) {
        return;
    }
    asked_ = now;
    pause_ = std::min<Clock::duration>(pause_ + pause_ / 4 + milliseconds(250), seconds(30));
    try {
        entry_ = scheduler_.find(job_.id);
        answered_ = now;
    } catch (const Error&) {
        // The folder of a job that ran to its end can be read anywhere, such as on a laptop.
        if (record_.exit_status) {
            entry_ = {};
        } else if (!answered_ || now - *answered_ > seconds(600)) {
            throw;
        }
    }
}

/// A network file system may show the script's last line after Slurm has seen it end.
bool JobWatch::files_have_settled() {
    ended_ = ended_.value_or(Clock::now());
    const bool by_itself = entry_.state == "COMPLETED" || entry_.state == "FAILED";
    return !by_itself || record_.exit_status || !record_.slurm_state.empty() ||
           Clock::now() - *ended_ > seconds(entry_.state == "COMPLETED" ? 60 : 3);
}

void JobWatch::conclude() {
    over_ = true;
    if (entry_.state.empty() && record_.nodes.empty()) {
        return; // it may be waiting on another cluster that shares this folder
    }
    release_pack(job_.pack);
    if (entry_.state.empty() || !record_.slurm_state.empty()) {
        return;
    }
    record_.slurm_state = entry_.state;
    std::string lines;
    if (entry_.state == "NODE_FAIL") {
        record_.down = scheduler_.failed_nodes(job_.id, record_.nodes);
        for (const std::string& node : record_.down) {
            lines += "down " + node + '\n';
        }
    }
    try {
        File(folder_ / status_file, O_WRONLY | O_APPEND | O_CREAT)
            .write(lines + "slurm " + entry_.state + '\n');
    } catch (const Error& error) {
        // A full quota is when the user most needs to hear where the results are.
        if (error.code() != ErrorCode::no_space) {
            throw;
        }
    }
}

JobOutcome JobWatch::outcome() const {
    if (!over_) {
        const bool waits = record_.nodes.empty() && entry_.state == "PENDING";
        return {.state = waits ? JobState::queued : JobState::running};
    }
    return judge_job(job_.id.number, job_.target, record_, log_end(), folder_);
}

std::string JobWatch::log_end() const {
    constexpr std::uint64_t size = 1 << 16;
    return read_job_file(folder_ / log_file, std::max(log_read_, size) - size, size);
}

} // namespace lockstep::slurm
