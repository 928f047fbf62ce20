#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "cli/bench.hpp"
#include "cli/bench_compare.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/submit_follow.hpp"
#include "cli/submit_plans.hpp"
#include "deploy/slurm/job_packs.hpp"
#include "project/target_sources.hpp"

#include "base/interrupt.hpp"
#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* submit_details =
    R"(Queues a Slurm job that sends the locked environment to its nodes as one file, installs it on their
own storage, runs CMD there in this folder, and cleans up. The nodes need no network and nothing
installed. What CMD writes into $LOCKSTEP_RESULTS comes back to the job's folder. `[slurm]` and
`[targets.NAME.slurm]` in the manifest hold the same settings as the options, which go before CMD.

It waits, shows the output and ends with CMD's status, or with 2 if the job failed otherwise.
Ctrl-C and a lost connection end only the waiting; `--cancel` ends the job.

Examples:
  lockstep submit --account abc123 --time 30 python train.py
  lockstep submit --target gpu --gpus 4 --no-wait python train.py
  lockstep submit --collect                    wait for the last submission, and show it
  lockstep submit --bench --nodes 3            do the nodes agree, and how does training scale?
  lockstep submit --bench --target cpu,gpu     one job for each, and one comparison
  lockstep submit --dry-run python train.py    print the job's script)";

void refuse_given(const Invocation& invocation, const std::vector<Option>& options,
                  std::string_view why) {
    for (const Option& option : options) {
        if (const std::string_view name = split(option.name, ',').back(); invocation.has(name)) {
            throw Error(ErrorCode::usage, fmt::format("`{}` {}", name, why), {},
                        "see `lockstep submit --help`");
        }
    }
}

std::vector<Option> submit_bench_options() {
    std::vector<Option> options = measuring_options();
    options.push_back({"--no-scaling", "on several nodes, leave out the distributed training"});
    return options;
}

void check_new_submission(const Invocation& invocation) {
    if (invocation.has("--bench") == invocation.has("CMD")) {
        throw Error(ErrorCode::usage,
                    invocation.has("CMD") ? "`--bench` takes no command"
                                          : "`lockstep submit` needs a command, or `--bench`",
                    {}, "write `lockstep submit python train.py` or `lockstep submit --bench`");
    }
    if (!invocation.has("--bench")) {
        refuse_given(invocation, submit_bench_options(), "goes with `--bench`");
        refuse_given(invocation, comparison_options(), "goes with `--bench`");
    }
    if (invocation.has("--no-wait")) {
        refuse_given(invocation, comparison_options(), "needs the results: give it to `--collect`");
    }
    if (const fs::path out = invocation.value("--out");
        invocation.has("--out") &&
        (out.empty() || !names_in(out).empty() || (fs::exists(out) && !fs::is_directory(out)))) {
        throw Error(ErrorCode::usage,
                    fmt::format("`--out` needs a new folder, not `{}`", out.string()), {},
                    "name another, or leave it out for a numbered one");
    }
}

int revisit_submission(Invocation& invocation) {
    const char* const why = "does not apply to jobs that are already submitted";
    refuse_given(invocation, job_options(), why);
    refuse_given(invocation, submit_bench_options(), why);
    refuse_given(invocation, {{"--bench"}, {"--out"}}, why);
    const std::vector<std::string> folders = invocation.values("CMD");
    if (folders.size() > 1 || (invocation.has("--collect") && invocation.has("--cancel"))) {
        throw Error(ErrorCode::usage, "give `--collect` or `--cancel`, and at most one folder", {},
                    "options go before the folder");
    }
    const slurm::Submission submission = slurm::read_submission(
        folders.empty()
            ? slurm::last_submission_folder(Project::find(fs::current_path()).directory())
            : fs::path(folders[0]));
    const slurm::Scheduler scheduler(invocation.variables);
    const auto revisit = invocation.has("--cancel")                          ? cancel_jobs
                         : invocation.has("--no-wait") || invocation.dry_run ? glance_at_jobs
                                                                             : follow_jobs;
    return revisit(invocation, scheduler, submission);
}

std::vector<slurm::JobPlan> plans_in(const fs::path& folder, const std::vector<PlannedJob>& jobs) {
    std::vector<slurm::JobPlan> plans;
    for (const PlannedJob& job : jobs) {
        plans.push_back(job.plan);
        plans.back().folder = folder / job.plan.target;
    }
    return plans;
}

int print_job_scripts(Invocation& invocation, const fs::path& folder,
                      const std::vector<slurm::JobPlan>& plans) {
    Json::Array jobs;
    for (const slurm::JobPlan& plan : plans) {
        jobs.emplace_back(Json::Object{{"target", plan.target},
                                       {"options", slurm::sbatch_options(plan)},
                                       {"script", slurm::job_script(plan)}});
    }
    if (invocation.json()) {
        invocation.console().print_json(
            Json::Object{{"folder", folder.string()}, {"jobs", jobs}, {"dry_run", true}});
        return exit_done;
    }
    for (const Json& job : jobs) {
        invocation.console().status(
            fmt::format("Would submit this for target `{}`", job["target"].as_string()));
        invocation.console().write(job["script"].as_string());
    }
    return exit_done;
}

void pack_for_job(Invocation& invocation, const Project& project, const PlannedJob& job) {
    if (job.plan.pack.empty()) {
        return;
    }
    // Beside an image, the pack only carries lockstep.
    const bool bare = !job.plan.image.empty();
    const LockedTarget target = bare ? LockedTarget{.spec = job.target.spec} : job.target;
    PackageSources& sources =
        target_sources(invocation.fetcher(), job.target.spec, project.directory());
    const slurm::HeldPack pack =
        slurm::hold_pack(job.plan.pack, project.directory(), {target, invocation.supply(sources)},
                         job.plan.settings.program.empty());
    invocation.console().end();
    if (bare) {
        return;
    }
    invocation.console().status(fmt::format(
        "{} {} of target `{}` ({})", pack.reused ? "Reusing the pack with" : "Packed",
        count_of(job.target.packages.size(), "package"), job.plan.target, format_size(pack.bytes)));
}

/// Removes what was made for jobs that were not queued after all.
void withdraw_unqueued(const std::vector<PlannedJob>& jobs, const slurm::Submission& submission) {
    for (std::size_t i = submission.jobs.size(); i < jobs.size(); ++i) {
        slurm::release_pack(jobs[i].plan.pack);
        if (!submission.folder.empty()) {
            remove_tree(submission.folder / jobs[i].plan.target);
        }
    }
    std::error_code not_empty;
    fs::remove(submission.folder, not_empty);
}

/// `out` is empty for a numbered folder.
int queue_jobs(Invocation& invocation, const Project& project, const std::vector<PlannedJob>& jobs,
               const slurm::Scheduler& scheduler, const fs::path& out) {
    slurm::Submission submission{.bench = invocation.has("--bench")};
    try {
        for (const PlannedJob& job : jobs) {
            pack_for_job(invocation, project, job);
        }
        submission.folder = out.empty() ? slurm::make_submission_folder(project.directory()) : out;
        slurm::submit_jobs(scheduler, plans_in(submission.folder, jobs), submission);
    } catch (const Interrupted&) {
        withdraw_unqueued(jobs, submission);
        invocation.console().note(
            submission.folder.empty()
                ? "no job was submitted"
                : "sbatch was interrupted; if it had queued its job, that fails as it starts");
        if (submission.jobs.empty()) {
            throw;
        }
        return abandon_jobs(invocation, submission, Error(ErrorCode::interrupted, "interrupted"));
    } catch (const Error& error) {
        withdraw_unqueued(jobs, submission);
        if (submission.jobs.empty()) {
            throw;
        }
        return abandon_jobs(invocation, submission, error);
    }
    if (!out.empty()) {
        slurm::number_submission(project.directory(), out);
    }
    for (const slurm::SubmittedJob& job : submission.jobs) {
        invocation.console().status(
            fmt::format("Submitted job {} of target `{}`, with its files in `{}`", job.id.number,
                        job.target, shown_path(submission.folder / job.target)));
    }
    return (invocation.has("--no-wait") ? leave_jobs : follow_jobs)(invocation, scheduler,
                                                                    submission);
}

int submit_new(Invocation& invocation) {
    check_new_submission(invocation);
    const Project project = Project::find(fs::current_path());
    const std::vector<PlannedJob> jobs = plan_jobs(invocation, project);
    const bool named = invocation.has("--out");
    const fs::path folder = named ? fs::absolute(invocation.value("--out")).lexically_normal()
                                  : slurm::next_submission_folder(project.directory());
    if (invocation.dry_run) {
        return print_job_scripts(invocation, folder, plans_in(folder, jobs));
    }
    const slurm::Scheduler scheduler(invocation.variables);
    // A refusal should not come after gigabytes of downloads.
    for (const slurm::JobPlan& plan : plans_in(folder, jobs)) {
        scheduler.check(plan);
    }
    return queue_jobs(invocation, project, jobs, scheduler, named ? folder : "");
}

int run_submit(Invocation& invocation) {
    refuse_to_replace_a_report(invocation);
    return invocation.has("--collect") || invocation.has("--cancel")
               ? revisit_submission(invocation)
               : submit_new(invocation);
}

} // namespace

Command submit_command() {
    std::vector<Option> options = job_options();
    options.insert(
        options.end(),
        {{"--out", "a new folder for logs and results (default: lockstep-jobs/N)",
          Option::Takes::one, "DIR"},
         {"--no-wait", "leave the job in the queue, or with `--collect` only say where it stands"},
         {"--collect", "wait for the submission in the folder CMD, or the last, and show it"},
         {"--cancel", "cancel the submission in the folder CMD, or the last"},
         {"--bench", "run the benchmark on every node instead of CMD, and compare"}});
    for (const std::vector<Option>& more :
         {submit_bench_options(), comparison_options(), lock_trust_options()}) {
        options.insert(options.end(), more.begin(), more.end());
    }
    options.push_back({"CMD", "the program and its arguments", Option::Takes::rest});
    return {.name = "submit",
            .summary = "Run a program, or the benchmark, on a cluster's nodes through Slurm",
            .details = submit_details,
            .options = options,
            .run = run_submit};
}

} // namespace lockstep::cli
