#include "deploy/slurm/outcome.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::slurm {
namespace {

int exit_status_in(std::string_view word) {
    return static_cast<int>(std::min<std::uint64_t>(parse_unsigned(word).value_or(255), 255));
}

/// A node's name becomes that of a folder, which must lie in the job's.
bool is_node_name(std::string_view word) {
    return word.find('/') == std::string_view::npos && !word.starts_with('.');
}

void read_record_line(const std::vector<std::string_view>& words, JobRecord& record) {
    const std::string_view key = words[0];
    if (key == "stopped") {
        record.stopped = true;
    } else if (words.size() < 2 || !std::ranges::all_of(words, is_node_name)) {
        return;
    } else if (key == "nodes") {
        record.nodes.assign(words.begin() + 1, words.end());
    } else if (key == "allocation") {
        record.allocation.assign(words.begin() + 1, words.end());
    } else if (key == "step") {
        record.steps.emplace_back(words[1]);
    } else if (key == "failed" && words.size() == 4) {
        record.failures.push_back(
            {std::string(words[1]), std::string(words[2]), exit_status_in(words[3])});
    } else if (key == "left") {
        record.left.emplace_back(words[1]);
    } else if (key == "exit") {
        record.exit_status = exit_status_in(words[1]);
    } else if (key == "slurm") {
        record.slurm_state = words[1];
    } else if (key == "down") {
        record.down.emplace_back(words[1]);
    }
}

/// Why Slurm ended the job, from its state or else from the line that it writes into the log.
std::optional<JobState> ended_by_slurm(const std::string& number, const JobRecord& record,
                                       std::string_view log) {
    struct Ending {
        std::string_view state;
        std::string_view in_log;
        JobState meaning;
    };
    constexpr std::array<Ending, 7> endings{{
        {"TIMEOUT", "DUE TO TIME LIMIT", JobState::time_limit},
        {"DEADLINE", "DUE TO DEADLINE", JobState::time_limit},
        {"NODE_FAIL", "DUE TO NODE FAILURE", JobState::node_failed},
        {"BOOT_FAIL", "DUE TO BOOT FAILURE", JobState::node_failed},
        {"PREEMPTED", "DUE TO PREEMPTION", JobState::preempted},
        {"OUT_OF_MEMORY", "DUE TO OUT OF MEMORY", JobState::out_of_memory},
        {"CANCELLED", "CANCELLED AT", JobState::cancelled},
    }};
    const std::size_t at = log.rfind(fmt::format("*** JOB {} ON ", number));
    const std::string_view line =
        at == std::string_view::npos ? "" : split(log.substr(at), '\n')[0];
    for (const auto& [state, in_log, meaning] : endings) {
        if (record.slurm_state.empty() ? line.find(in_log) != std::string_view::npos
                                       : record.slurm_state == state) {
            return meaning;
        }
    }
    if (record.exit_status != 0 && log.find("srun: error: ") != std::string_view::npos &&
        log.find(": Out Of Memory") != std::string_view::npos) {
        return JobState::out_of_memory;
    }
    return std::nullopt;
}

struct StepWords {
    std::string_view step;
    std::string_view failure;
    std::string_view hint;
};

constexpr std::string_view other_scratch =
    "the nodes need a folder with room for the environment, from which programs can run; name it "
    "with `--scratch`";
constexpr std::array<StepWords, 7> step_words{{
    {"prepare", "could not make its folder on the node's storage", other_scratch},
    {"send", "could not send the environment to its nodes",
     "the first node must see lockstep's cache or the image, and `--scratch` must have room"},
    {"install", "could not install the environment", other_scratch},
    {"command", "failed", ""},
    {"bench", "could not run the benchmark", ""},
    {"scaling", "could not train with torch.distributed",
     "`GLOO_SOCKET_IFNAME` and `NCCL_SOCKET_IFNAME` choose the network; `--no-scaling` leaves the "
     "training out"},
    {"return", "could not bring its results back",
     "see whether the project's disk or your quota is full"},
}};

constexpr std::size_t most_nodes_named = 8;

std::string nodes_in_words(const std::vector<std::string>& nodes) {
    return list_first_in_words(each_in_backticks(nodes), most_nodes_named);
}

class JobJudge {
public:
    JobJudge(const std::string& number, const std::string& target, const JobRecord& record,
             std::filesystem::path folder)
        : job_(fmt::format("job {} of target `{}`", number, target)), record_(record),
          folder_(std::move(folder)) {
        for (const std::string& node : record.nodes) {
            if (!contains(record.left, node)) {
                silent_.push_back(node);
            }
        }
    }

    JobOutcome ended_by(JobState state) const {
        const std::string when = record_.nodes.empty() ? " before it started" : "";
        switch (state) {
        case JobState::time_limit:
            return ending(state, "reached its time limit" + when, "ask for more with `--time`");
        case JobState::preempted:
            return ending(state, "was preempted by another job", "submit it again");
        case JobState::out_of_memory:
            return ending(state, "ran out of memory",
                          "ask for more, as with `--option=--mem=32G`; where `/tmp` is kept in "
                          "memory the environment counts too, so name a disk with `--scratch`");
        case JobState::node_failed:
            return node_failure();
        default:
            return ending(state, "was cancelled" + when, "");
        }
    }

    JobOutcome ended_by_itself(bool has_log) const {
        if (!record_.failures.empty() || record_.exit_status.value_or(0) != 0) {
            return record_.stopped && record_.failures.empty()
                       ? ending(JobState::unknown, "was stopped, and Slurm has forgotten why", "")
                       : step_failure();
        }
        if (record_.exit_status) {
            return silent_.empty()
                       ? JobOutcome{.state = JobState::completed, .command_status = 0}
                       : ending(JobState::failed, "could not bring all results back", "");
        }
        if (!record_.nodes.empty()) {
            return ending(JobState::unknown, "ended without a word",
                          "its first node may have failed; submit it again");
        }
        if (has_log) {
            return ending(JobState::failed, "failed as it started", "");
        }
        if (!record_.slurm_state.empty()) {
            return ending(JobState::failed, "could not start, or not write its log",
                          "the nodes must see the job's folder: keep the project on a shared file "
                          "system, such as your home folder");
        }
        return ending(JobState::unknown, "never started, and Slurm does not know it",
                      "it was cancelled in the queue, unless it was submitted on another cluster");
    }

private:
    JobOutcome ending(JobState state, const std::string& what, std::string_view hint,
                      std::vector<std::string> causes = {}) const {
        if (!silent_.empty() && record_.steps.size() > 1) {
            causes.push_back(fmt::format("no word came from {}", nodes_in_words(silent_)));
        }
        std::vector<std::string> hints(hint.empty() ? 0 : 1, std::string(hint));
        add_stranded_results(causes, hints);
        return {.state = state,
                .failure = Error(ErrorCode::process, job_ + ' ' + what, causes, join(hints, "\n"))};
    }

    /// Says where the results lie that did not come back, or may not have, and how to fetch them.
    void add_stranded_results(std::vector<std::string>& causes,
                              std::vector<std::string>& hints) const {
        std::vector<std::string> nodes;
        for (const NodeFailure& failure : record_.failures) {
            if (failure.step == "return" && !contains(silent_, failure.node)) {
                nodes.push_back(failure.node);
            }
        }
        const std::size_t certain = nodes.size();
        if (contains(record_.steps, "command")) {
            nodes.insert(nodes.end(), silent_.begin(), silent_.end());
        }
        if (nodes.empty() || record_.storage.empty()) {
            return;
        }
        hints.emplace_back("fetch the results soon, since many sites clear their nodes' disks:");
        for (std::size_t i = 0; i < std::min(nodes.size(), most_nodes_named); ++i) {
            const std::string results = fmt::format("{}/{}/results", record_.storage, nodes[i]);
            causes.push_back(fmt::format("{} results of `{}` are still on that node, in `{}`",
                                         i < certain ? "the" : "any", nodes[i], results));
            hints.push_back(fetch_command(nodes[i], results));
        }
        if (nodes.size() > most_nodes_named) {
            hints.push_back("and the same for " +
                            join(std::vector(nodes.begin() + most_nodes_named, nodes.end()), " "));
        }
    }

    std::string fetch_command(const std::string& node, const std::string& results) const {
        std::string command = "  srun";
        for (const std::string& option : record_.allocation) {
            command += ' ' + shell_quote(option);
        }
        return fmt::format(R"({} --nodelist={} sh -c 'cp -RT "$0" "$1" && rm -rf "$0"' {} {})",
                           command, shell_quote(node), shell_quote(results),
                           shell_quote((folder_ / node).string()));
    }

    JobOutcome node_failure() const {
        // The others report through the first node, so their silence means nothing if it failed.
        const std::vector<std::string> nodes = !record_.down.empty() ? record_.down
                                               : record_.left.empty() && !silent_.empty()
                                                   ? std::vector{silent_.front()}
                                                   : silent_;
        JobOutcome outcome =
            ending(JobState::node_failed,
                   fmt::format("ended because {} failed",
                               nodes.empty() ? "a node" : "the node " + nodes_in_words(nodes)),
                   "that is the cluster's fault, not your program's; submit it again");
        outcome.failed_nodes = nodes;
        return outcome;
    }

    JobOutcome step_failure() const {
        const auto& failures = record_.failures;
        const std::string step = !failures.empty()       ? failures.front().step
                                 : record_.steps.empty() ? ""
                                                         : record_.steps.back();
        std::vector<std::string> nodes;
        std::vector<std::string> causes;
        int status = 0;
        for (const NodeFailure& failure : failures) {
            if (failure.step != step) {
                causes.push_back(fmt::format("on `{}` it also {}", failure.node,
                                             words_for(failure.step).failure));
            } else if (!contains(nodes, failure.node)) {
                nodes.push_back(failure.node);
                status = std::max(status, failure.status);
            }
        }
        std::ranges::sort(nodes);
        status = status != 0 ? status : std::max(1, record_.exit_status.value_or(1));
        if (step == "prepare" && nodes.empty()) {
            return ending(JobState::failed, "could not start its work on the nodes", "");
        }
        const bool own = step == "command";
        JobOutcome outcome =
            ending(JobState::failed,
                   fmt::format("{}{}{}", words_for(step).failure,
                               own ? fmt::format(" with status {}", status) : "",
                               nodes.empty() ? "" : " on " + nodes_in_words(nodes)),
                   words_for(step).hint, causes);
        outcome.failed_nodes = nodes;
        outcome.command_status = own ? std::optional(status) : std::nullopt;
        return outcome;
    }

    static StepWords words_for(std::string_view step) {
        const auto* const found = std::ranges::find(step_words, step, &StepWords::step);
        return found != step_words.end() ? *found : StepWords{step, "failed", ""};
    }

    std::string job_;
    const JobRecord& record_;
    std::filesystem::path folder_;
    std::vector<std::string> silent_;
};

} // namespace

JobRecord parse_job_record(std::string_view text) {
    JobRecord record;
    for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
        if (constexpr std::string_view key = "storage "; line.starts_with(key)) {
            record.storage = line.substr(key.size());
        } else if (const std::vector<std::string_view> words = split_words(line); !words.empty()) {
            read_record_line(words, record);
        }
    }
    return record;
}

std::string_view to_string(JobState state) {
    constexpr std::array<std::string_view, 10> names{
        "queued",     "running",     "completed",     "failed",    "cancelled",
        "time-limit", "node-failed", "out-of-memory", "preempted", "unknown"};
    return names.at(static_cast<std::size_t>(state));
}

JobOutcome judge_job(const std::string& number, const std::string& target, const JobRecord& record,
                     std::string_view log, const std::filesystem::path& folder) {
    const JobJudge judge(number, target, record, folder);
    const std::optional<JobState> state = ended_by_slurm(number, record, log);
    return state ? judge.ended_by(*state) : judge.ended_by_itself(!log.empty());
}

} // namespace lockstep::slurm
