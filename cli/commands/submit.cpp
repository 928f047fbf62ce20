#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/jobs.hpp"
#include "cli/render/speed.hpp"
#include "project/jobs/submitting.hpp"

#include <fmt/format.h>
#include <utility>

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
  lockstep submit --bench --speed --all-targets   time by cores on each, and one page of charts
  lockstep submit --dry-run python train.py    print the job's script)";

struct SubmitArguments : SubmitOptions {
    VerdictOptions verdict;
    bool no_wait = false;
    bool collect = false;
    bool cancel = false;
};

/// The options that say what to ask Slurm for.
Options job_options(SubmitOptions& o) {
    return {
        {"-A,--account", &o.account, "the allocation to charge", "NAME"},
        {"-p,--partition", &o.partition, "the group of nodes to queue for", "NAME"},
        {"-N,--nodes", &o.nodes, "how many nodes (default: 1)", "N"},
        {"--gpus", &o.gpus,
         "GPUs on each node, such as `2` or `a100:4` (default: 1 for a GPU target)", "N"},
        {"-t,--time", &o.time, "the time limit: `30` minutes, `2:00:00` hours, `1-0` days", "TIME"},
        {"--scratch", &o.scratch,
         "the nodes' own storage (default: their $SLURM_TMPDIR, $TMPDIR or /tmp)", "DIR"},
        {"--option", &o.sbatch_options, "one more option for sbatch, as in `--option=--mem=32G`",
         "OPTION"},
        {"--program", &o.program, "the lockstep to use on the nodes, instead of sending this one",
         "PATH"},
        {"--image", &o.choice.image, "send this file from `lockstep image`, instead of installing",
         "FILE"},
        {"--all-targets", &o.all_targets, "submit a job for each Linux target"}};
}

Options submit_bench_options(SubmitOptions& o) {
    return joined({measuring_options(o.measuring),
                   {{"--speed", &o.speed,
                     "with `--bench`, time by threads as `bench speed` does, on whole nodes"},
                    threads_option(o.threads),
                    {"--no-scaling", &o.no_scaling,
                     "on several nodes, leave out the distributed training"}}});
}

void refuse_given(const Options& options, std::string_view why) {
    for (const Option& option : options) {
        if (!option.values().empty()) {
            throw Error(ErrorCode::usage, fmt::format("`{}` {}", option.long_name(), why), {},
                        "see `lockstep submit --help`");
        }
    }
}

int revisit_submission(Invocation& invocation, SubmitArguments& options) {
    refuse_given(joined({job_options(options),
                         submit_bench_options(options),
                         {{"--bench", &options.bench}, {"--out", &options.out}}}),
                 "does not apply to jobs that are already submitted");
    const std::vector<std::string>& folders = options.command;
    if (folders.size() > 1 || (options.collect && options.cancel)) {
        throw Error(ErrorCode::usage, "give `--collect` or `--cancel`, and at most one folder", {},
                    "options go before the folder");
    }
    const auto submission =
        find_submission(folders.empty() ? std::nullopt : std::optional(folders[0]), invocation);
    if (submission.speed) {
        refuse_verdict_on_speed(options.verdict);
    }
    const slurm::Scheduler scheduler(invocation.variables);
    if (options.cancel || options.no_wait || invocation.dry_run) {
        JobWatches watches = watches_of(scheduler, submission);
        options.cancel ? cancel_jobs(watches, scheduler, !options.no_wait, invocation)
                       : catch_up(watches);
        if (options.cancel || !are_all_over(watches)) {
            show_standing(invocation, submission, watches);
            return options.cancel ? exit_done : exit_no;
        }
    }
    return show_jobs(invocation, submission, watches_of(scheduler, submission), options.verdict);
}

void check_new_submission(SubmitArguments& options) {
    if (options.bench && options.measuring.script) {
        options.measuring.arguments = std::exchange(options.command, {});
    }
    if (options.bench != options.command.empty()) {
        throw Error(ErrorCode::usage,
                    options.bench ? "`--bench` takes no command"
                                  : "`lockstep submit` needs a command, or `--bench`",
                    {}, "write `lockstep submit python train.py` or `lockstep submit --bench`");
    }
    if (!options.bench) {
        refuse_given(joined({submit_bench_options(options), verdict_options(options.verdict)}),
                     "goes with `--bench`");
    }
    check_script_is_named(options.measuring);
    if (options.speed) {
        refuse_given(
            {{"--runner", &options.measuring.runner}, {"--trace", &options.measuring.trace}},
            "does not go with `--speed`");
        refuse_verdict_on_speed(options.verdict);
    } else {
        refuse_given({threads_option(options.threads)}, "goes with `--bench --speed`");
    }
    if (options.no_wait) {
        refuse_given(verdict_options(options.verdict), "needs the results: give it to `--collect`");
    }
}

/// The words that would give these options their present values.
std::vector<std::string> as_typed(const Options& options) {
    std::vector<std::string> words;
    for (const Option& option : options) {
        for (const std::string& value : option.values()) {
            words.push_back(option.long_name());
            words.insert(words.end(), option.is_flag() ? 0 : 1, value);
        }
    }
    return words;
}

int print_job_scripts(Invocation& invocation, const fs::path& folder,
                      const std::vector<slurm::JobPlan>& plans) {
    Json::Array jobs;
    for (const slurm::JobPlan& plan : plans) {
        jobs.emplace_back(Json::Object{{"target", plan.target},
                                       {"options", slurm::sbatch_options(plan)},
                                       {"script", slurm::job_script(plan)}});
        if (!invocation.console.json) {
            invocation.console.status(
                fmt::format("Would submit this for target `{}`", plan.target));
            invocation.console.write(slurm::job_script(plan));
        }
    }
    invocation.console.print_json(
        Json::Object{{"folder", folder.string()}, {"jobs", jobs}, {"dry_run", true}});
    return exit_done;
}

int submit_new(Invocation& invocation, SubmitArguments& options) {
    check_new_submission(options);
    options.bench_arguments =
        as_typed(joined({measuring_options(options.measuring), {threads_option(options.threads)}}));
    if (!options.measuring.arguments.empty()) {
        options.bench_arguments.emplace_back("--");
        append_all(options.bench_arguments, options.measuring.arguments);
    }
    const SubmissionPlan plan = plan_submission(options, invocation);
    if (invocation.dry_run) {
        return print_job_scripts(invocation, plan.folder, plan.jobs);
    }
    const slurm::Scheduler scheduler(invocation.variables);
    slurm::Submission submission;
    try {
        queue_submission(plan, scheduler, submission, invocation);
    } catch (const Interrupted&) {
        return submission.jobs.empty() ? throw : abandon_jobs(invocation, submission, std::nullopt);
    } catch (const Error& error) {
        return submission.jobs.empty() ? throw : abandon_jobs(invocation, submission, error);
    }
    for (const slurm::SubmittedJob& job : submission.jobs) {
        invocation.console.status(
            fmt::format("Submitted job {} of target `{}`, with its files in `{}`", job.id.number,
                        job.target, shown_path(submission.folder / job.target)));
    }
    if (!options.no_wait) {
        return show_jobs(invocation, submission, watches_of(scheduler, submission),
                         options.verdict);
    }
    invocation.console.note(ways_back(submission));
    if (invocation.console.json) {
        show_standing(invocation, submission, watches_of(scheduler, submission));
    } else {
        invocation.console.print(shown_path(submission.folder));
    }
    return exit_done;
}

int run_submit(Invocation& invocation, SubmitArguments& options) {
    refuse_to_replace_a_report(options.verdict);
    return options.collect || options.cancel ? revisit_submission(invocation, options)
                                             : submit_new(invocation, options);
}

} // namespace

Command submit_command() {
    const auto o = std::make_shared<SubmitArguments>();
    return {.name = "submit",
            .summary = "Run a program, or the benchmark, on a cluster's nodes through Slurm",
            .details = submit_details,
            .options = joined(
                {job_options(*o),
                 {{"--out", &o->out, "a new folder for logs and results (default: lockstep-jobs/N)",
                   "DIR"},
                  {"--no-wait", &o->no_wait,
                   "leave the job in the queue, or with `--collect` only say where it stands"},
                  {"--collect", &o->collect,
                   "wait for the submission in the folder CMD, or the last, and show it"},
                  {"--cancel", &o->cancel, "cancel the submission in the folder CMD, or the last"},
                  {"--bench", &o->bench,
                   "run the benchmark on every node instead of CMD, and compare"}},
                 submit_bench_options(*o),
                 verdict_options(o->verdict),
                 trust_options(o->choice.trust),
                 group_options(o->choice.groups),
                 {rest({"CMD", &o->command, "the program and its arguments"})}}),
            .run = runs(run_submit, o)};
}

} // namespace lockstep::cli
