#include "deploy/slurm/scheduler.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <array>
#include <fmt/format.h>
#include <set>
#include <unistd.h>

namespace lockstep::slurm {
namespace {

/// Starts each line that was asked for, among a site's greetings and Slurm's own headings.
constexpr std::string_view reply_mark = "lockstep|";

/// Defaults that would hide a job from a query or change what lockstep relies on, and the
/// description of a job that this program itself runs in, which srun would apply to the new one.
bool misleads_slurm(std::string_view name, bool inside_job) {
    constexpr std::array<std::string_view, 9> never{
        "SBATCH_ARRAY_INX", "SBATCH_ERROR",      "SBATCH_NO_KILL",
        "SBATCH_OUTPUT",    "SBATCH_WAIT",       "SLURM_LABELIO",
        "SBATCH_REQUEUE",   "SLURM_TIME_FORMAT", "SBATCH_GPUS_PER_NODE"};
    constexpr std::array<std::string_view, 4> always{"SLURM_CLUSTERS", "SLURM_CONF",
                                                     "SLURM_CONF_SERVER", "SLURM_JWT"};
    return contains(never, name) || name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") ||
           name.starts_with("SINFO_") ||
           (inside_job && (name.starts_with("SLURM_") || name.starts_with("SRUN_")) &&
            !contains(always, name));
}

std::vector<std::string> complaints_of(const ProcessResult& reply) {
    std::vector<std::string> lines;
    for (std::string_view line : split(trim(reply.err).empty() ? reply.out : reply.err, '\n')) {
        for (const std::string_view lead : {": error: ", "allocation failure: "}) {
            if (const std::size_t at = line.find(lead); at != std::string_view::npos) {
                line.remove_prefix(at + lead.size());
            }
        }
        if (!trim(line).empty()) {
            lines.emplace_back(trim(line));
        }
    }
    if (lines.empty()) {
        lines.push_back(fmt::format("it ended with status {}", reply.status));
    }
    return lines;
}

Error slurm_failure(const std::string& summary, const ProcessResult& reply, std::string hint = {}) {
    const std::vector<std::string> causes = complaints_of(reply);
    return Error(ErrorCode::process, summary, causes, std::move(hint)).quoting(join(causes, "\n"));
}

std::vector<std::vector<std::string_view>> marked_rows(std::string_view out, std::size_t fields) {
    std::vector<std::vector<std::string_view>> rows;
    for (const std::string_view line : split(out, '\n')) {
        if (line.starts_with(reply_mark)) {
            rows.push_back(split(line.substr(reply_mark.size()), '|'));
            rows.back().resize(fields);
        }
    }
    return rows;
}

std::vector<std::string> sbatch_command(const JobPlan& plan, const char* manner) {
    // The script has the same options, but a site's SBATCH_ variables would override those.
    std::vector<std::string> words = sbatch_options(plan);
    words.insert(words.begin(), {"sbatch", manner});
    return words;
}

} // namespace

bool QueueEntry::has_ended() const {
    constexpr std::array<std::string_view, 11> ends{
        "",          "BOOT_FAIL",     "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
        "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",   "TIMEOUT"};
    return contains(ends, state);
}

Scheduler::Scheduler(Variables variables) : variables_(std::move(variables)) {
    const bool inside_job = variables_.contains("SLURM_JOB_ID");
    std::erase_if(variables_, [inside_job](const auto& entry) {
        return misleads_slurm(entry.first, inside_job);
    });
}

ProcessResult Scheduler::ask(std::vector<std::string> arguments, const JobId& job,
                             std::string input) const {
    if (!find_program(arguments[0], variables_)) {
        throw Error(ErrorCode::not_found,
                    fmt::format("Slurm's `{}` is not on `PATH`", arguments[0]), {},
                    "run this on a cluster's login node, where `module load slurm` may be needed\n"
                    "without Slurm, `lockstep run` and `lockstep bench` work on this machine");
    }
    if (!job.cluster.empty()) {
        arguments.insert(arguments.begin() + 1, "--clusters=" + job.cluster);
    }
    return run_process(
        {.arguments = std::move(arguments), .variables = variables_, .input = std::move(input)});
}

Error Scheduler::refusal(const JobPlan& plan, const ProcessResult& reply) const {
    const auto mentions = [said =
                               to_lower(join(complaints_of(reply), "\n"))](std::string_view word) {
        return said.find(word) != std::string::npos;
    };
    const auto refused = [&](std::string_view what, const std::string& value, std::string hint) {
        return slurm_failure(fmt::format("Slurm refused the {}{} for target `{}`", what,
                                         value.empty() ? "" : fmt::format(" `{}`", value),
                                         plan.target),
                             reply, std::move(hint));
    };
    const auto setting = [&plan](std::string_view key) {
        return fmt::format("set it with `--{}`, or as `{}` under `{}`", key, key,
                           plan.manifest.heading("targets." + plan.target + ".slurm"));
    };
    if (mentions("contact slurm controller") || mentions("socket timed out") ||
        mentions("configuration source") || mentions("configuration file")) {
        return slurm_failure("Slurm does not answer", reply,
                             "see whether `sinfo` works; the cluster may be down for maintenance");
    }
    if (mentions("account") && !mentions("accounting/qos")) {
        return refused("account", plan.settings.account,
                       "`sacctmgr show associations user=$USER` lists your accounts\n" +
                           setting("account"));
    }
    if (mentions("time limit") || mentions("--time")) {
        return refused("time limit", plan.settings.time,
                       "`sinfo` shows each partition's limit\n" + setting("time"));
    }
    if (mentions("partition")) {
        const std::string listing =
            find_program("sinfo", variables_)
                ? ask({"sinfo", "--noheader", fmt::format("--format={}%R", reply_mark)}).out
                : "";
        const auto names = transformed(marked_rows(listing, 1),
                                       [](const auto& row) { return fmt::format("`{}`", row[0]); });
        return refused("partition", plan.settings.partition,
                       (names.empty() ? "`sinfo` lists the partitions\n"
                                      : "this cluster has " + list_in_words(names) + '\n') +
                           setting("partition"));
    }
    return refused("job", "",
                   "`--dry-run` shows what was asked for, and `sinfo -o '%P %D %c %m %G'` the "
                   "nodes, cores, memory and GPUs of each partition");
}

void Scheduler::check(const JobPlan& plan) const {
    const ProcessResult reply = ask(sbatch_command(plan, "--test-only"), {}, job_script(plan));
    // While a partition's nodes are down Slurm cannot name a start, but it would queue the job.
    if (reply.status != 0 && reply.err.find("Required node not available") == std::string::npos &&
        reply.err.find("nodes are busy") == std::string::npos) {
        throw refusal(plan, reply);
    }
}

JobId Scheduler::submit(const JobPlan& plan) const {
    std::vector<std::string> command = sbatch_command(plan, "--parsable");
    command.push_back((plan.folder / script_file).string());
    const ProcessResult reply = ask(command);
    if (reply.status != 0) {
        throw refusal(plan, reply);
    }
    const std::vector<std::string_view> lines = split(reply.out, '\n');
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
        const std::vector<std::string_view> parts = split(trim(*line), ';');
        if (parse_unsigned(parts[0])) {
            return {std::string(parts[0]), std::string(parts.size() > 1 ? parts[1] : "")};
        }
    }
    throw slurm_failure("`sbatch` gave no job's number", reply,
                        "`squeue --me` shows whether the job was queued");
}

void Scheduler::cancel(const JobId& job) const {
    if (const ProcessResult reply = ask({"scancel", job.number}, job); reply.status != 0) {
        throw slurm_failure(fmt::format("cannot cancel job {}", job.number), reply);
    }
}

QueueEntry Scheduler::find(const JobId& job) const {
    const ProcessResult reply =
        ask({"squeue", "--noheader", "--all", "--states=all", "--jobs=" + job.number,
             fmt::format("--format={}%U|%T|%S|%r", reply_mark)},
            job);
    if (reply.status != 0 && reply.err.find("Invalid job id") == std::string::npos) {
        throw slurm_failure(fmt::format("cannot ask Slurm about job {}", job.number), reply);
    }
    for (const auto& row : marked_rows(reply.out, 4)) {
        // Slurm uses a number again in time, and another cluster has numbers of its own.
        if (parse_unsigned(row[0]) == ::getuid()) {
            return {std::string(row[1]), std::string(row[3]),
                    row[2].empty() || !is_digit(row[2][0]) ? "" : replace_all(row[2], "T", " ")};
        }
    }
    if (!find_program("sacct", variables_)) {
        return {};
    }
    const ProcessResult accounts =
        ask({"sacct", "--noheader", "--allocations", "--parsable2", "--format=State",
             "--jobs=" + job.number, fmt::format("--user={}", ::getuid())},
            job);
    const std::vector<std::string_view> words = split_words(accounts.out);
    const QueueEntry entry{std::string(accounts.status == 0 && !words.empty() ? words[0] : "")};
    return entry.has_ended() ? entry : QueueEntry{};
}

std::vector<std::string> Scheduler::failed_nodes(const JobId& job,
                                                 const std::vector<std::string>& nodes) const {
    if (nodes.empty() || !find_program("sinfo", variables_)) {
        return {};
    }
    const ProcessResult reply = ask({"sinfo", "--noheader", "--Node", "--nodes=" + join(nodes, ","),
                                     fmt::format("--format={}%N|%T", reply_mark)},
                                    job);
    std::set<std::string> failed;
    for (const auto& row : marked_rows(reply.out, 2)) {
        if (row[1].starts_with("down") || row[1].starts_with("fail") || row[1].ends_with('*')) {
            failed.emplace(row[0]);
        }
    }
    return {failed.begin(), failed.end()};
}

} // namespace lockstep::slurm
