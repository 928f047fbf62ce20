#include "project/jobs/submitting.hpp"

#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/benchmark.hpp"
#include "bench/facts.hpp"
#include "bench/speed/measuring.hpp"
#include "bench/suite.hpp"
#include "deploy/slurm/job_packs.hpp"
#include "install/environment/footprint.hpp"
#include "platforms/probe/host.hpp"
#include "project/environment/programs.hpp"
#include "project/jobs/timing.hpp"
#include "project/share/sections.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr std::uint64_t most_job_nodes = 100'000;

/// Empty for all of them.
std::vector<std::string> job_target_names(const SubmitOptions& options, const Project& project,
                                          const Session& session) {
    if (options.all_targets) {
        return {};
    }
    if (std::vector<std::string> names = session.targets(); !names.empty()) {
        return names;
    }
    // The only target is meant even if it does not fit the login node, which is not where it runs.
    if (project.has_manifest()) {
        if (const Manifest manifest = project.read_manifest(); manifest.targets.size() == 1) {
            return {manifest.targets.front().name};
        }
    }
    try {
        return {choose_target_name(project, options.choice.trust, session)};
    } catch (const Error& error) {
        throw error.code() == ErrorCode::unsupported
            ? error.with_hint("say which nodes the job is for, with `--target NAME`")
            : error;
    }
}

JobSettings job_settings_of(const SubmitOptions& options, const Project& project,
                            const std::string& target) {
    JobSettings settings;
    if (project.has_manifest()) {
        settings = project.read_manifest().jobs[target];
    }
    for (const auto& [given, setting] : {std::pair{&options.account, &settings.account},
                                         {&options.partition, &settings.partition},
                                         {&options.time, &settings.time},
                                         {&options.gpus, &settings.gpus},
                                         {&options.scratch, &settings.scratch},
                                         {&options.program, &settings.program}}) {
        *setting = given->value_or(*setting);
    }
    // The job hands paths below it to a command that may change its folder.
    if (!settings.scratch.empty() && settings.scratch.find_first_of("/~$") != 0) {
        throw Error(ErrorCode::usage,
                    fmt::format("`{}` cannot be the nodes' storage", settings.scratch),
                    {"it is a relative path"}, "write it like `/local/$USER` or `$TMPDIR`");
    }
    if (options.nodes) {
        settings.nodes = parse_unsigned(*options.nodes).value_or(0);
        if (settings.nodes == 0 || settings.nodes > most_job_nodes) {
            throw Error(ErrorCode::usage,
                        fmt::format("`--nodes` takes a count from 1, not `{}`", *options.nodes));
        }
    }
    append_all(settings.options, options.sbatch_options);
    return settings;
}

/// What would fail on the nodes is refused here, before any wait in the queue.
void check_benchmark_can_run(const SubmitOptions& options, const LockedTarget& target) {
    if (options.choice.image.empty() && bench::locked_project(target, "torch") == nullptr) {
        throw Error(ErrorCode::not_found,
                    fmt::format("the target `{}` has no torch to test", target.spec.name), {},
                    "add it with `lockstep add torch`, or if a group has it, pass `--group NAME`");
    }
    if (options.speed) {
        check_speed_options(options.measuring, options.threads);
        return;
    }
    if (options.measuring.script) {
        File::open_to_read(*options.measuring.script);
        return;
    }
    std::vector<std::string> workloads;
    for (const bench::Workload& workload : bench::suite()) {
        workloads.emplace_back(workload.name);
    }
    bench::check_selection(workloads, only_patterns(options.measuring.only));
}

/// Slurm gives a job one CPU unless it asks for more, and a neighbour would spoil the times.
void plan_speed(const SubmitOptions& options, slurm::JobPlan& plan) {
    if (plan.device == "ipu") {
        throw Error(ErrorCode::unsupported,
                    fmt::format("`--speed` cannot time the IPU of target `{}`", plan.target), {},
                    "leave that target out, or time its CPUs with `--device cpu`");
    }
    plan.speed = true;
    std::vector<std::string>& asked = plan.settings.options;
    const bool says_cpus = std::ranges::any_of(asked, [](const std::string& option) {
        return starts_with_any(option, {"-c", "--cpus-per-", "--exclusive", "--mincpus", "-n",
                                        "--ntasks", "-s", "--oversubscribe"});
    });
    if (says_cpus) {
        return;
    }
    if (plan.device == "cpu") {
        asked.emplace_back("--exclusive");
    } else if (const auto threads = speed::parse_threads(options.threads); !threads.empty()) {
        asked.push_back(fmt::format("--cpus-per-task={}", threads.back()));
    }
}

void plan_benchmark(const SubmitOptions& options, slurm::JobPlan& plan) {
    plan.bench_arguments = options.bench_arguments;
    plan.device = options.measuring.device.empty() ? plan.device : options.measuring.device;
    if (options.speed) {
        plan_speed(options, plan);
    }
    if (plan.settings.nodes > 1 && plan.device != "ipu" && !options.no_scaling) {
        plan.scaling_steps = options.measuring.quick ? 5 : 30;
    }
}

void plan_image(const SubmitOptions& options, slurm::JobPlan& plan) {
    used_image_format(options.choice);
    check_launcher_and_image(options.measuring, options.choice);
    plan.image = fs::absolute(options.choice.image).lexically_normal();
    if (!plan.settings.program.empty()) {
        plan.pack.clear();
    }
}

void check_program_fits(const TargetSpec& spec, const JobSettings& settings) {
    const Platform own = HostProbe({}).basic_facts().platform;
    if (spec.facts.platform == own || !settings.program.empty()) {
        return;
    }
    throw Error(ErrorCode::unsupported,
                fmt::format("this lockstep cannot run on the nodes of target `{}`", spec.name),
                {fmt::format("it is for {}, and they are {}", to_string(own),
                             to_string(spec.facts.platform))},
                fmt::format("install lockstep once from one of those nodes, into a shared folder, "
                            "and name it with `--program` or in the manifest:\n"
                            "{}\nprogram = \"~/{}/bin/lockstep\"",
                            spec.manifest.heading("targets." + spec.name + ".slurm"),
                            to_string(spec.facts.platform)));
}

void pack_for_job(const Session& session, const Project& project, const LockedTarget& locked,
                  const slurm::JobPlan& plan) {
    if (plan.pack.empty()) {
        return;
    }
    // Beside an image, the pack only carries lockstep.
    const bool bare = !plan.image.empty();
    const LockedTarget target = bare ? LockedTarget{.spec = locked.spec} : locked;
    PackageSources& sources = session.sources(locked.spec, project.directory());
    if (!bare) {
        require_nothing_left_behind(locked, project, session);
    }
    if (!bare && locked.spec.interpreter == Interpreter::conda) {
        // If the cache has every package, this throws what would stop the job after its wait.
        footprint_of({locked, "/env", {}}, session.supply(sources));
    }
    const slurm::HeldPack pack =
        slurm::hold_pack(plan.pack, project.directory(), {target, session.supply(sources)},
                         plan.settings.program.empty());
    session.reporter.end();
    if (bare) {
        return;
    }
    session.on_step(fmt::format(
        "{} {} of target `{}` ({})", pack.reused ? "Reusing the pack with" : "Packed",
        count_of(locked.packages.size(), "package"), plan.target, format_size(pack.bytes)));
}

/// Removes what was made for jobs that were not queued after all.
void withdraw_unqueued(const std::vector<slurm::JobPlan>& jobs,
                       const slurm::Submission& submission) {
    for (std::size_t i = submission.jobs.size(); i < jobs.size(); ++i) {
        slurm::release_pack(jobs[i].pack);
        if (!submission.folder.empty()) {
            remove_tree(submission.folder / jobs[i].target);
        }
    }
    std::error_code not_empty;
    fs::remove(submission.folder, not_empty);
}

} // namespace

SubmissionPlan plan_submission(const SubmitOptions& options, const Session& session) {
    if (const fs::path out = options.out.value_or("");
        options.out &&
        (out.empty() || !names_in(out).empty() || (fs::exists(out) && !fs::is_directory(out)))) {
        throw Error(ErrorCode::usage,
                    fmt::format("`--out` needs a new folder, not `{}`", out.string()), {},
                    "name another, or leave it out for a numbered one");
    }
    const Project project = session.project();
    SubmissionPlan planned{.project = project, .is_numbered = !options.out, .bench = options.bench};
    planned.targets = choose_locked_targets(project, job_target_names(options, project, session),
                                            options.choice.trust, session, options.choice.groups);
    planned.folder = options.out ? fs::absolute(*options.out).lexically_normal()
                                 : slurm::next_submission_folder(project.directory());
    for (const LockedTarget& target : planned.targets) {
        const TargetSpec& spec = target.spec;
        slurm::JobPlan plan{.target = spec.name,
                            .settings = job_settings_of(options, project, spec.name),
                            .manifest = spec.manifest,
                            .device = bench::device_of(spec.facts),
                            .directory = fs::current_path(),
                            .pack = slurm::held_pack_name(session.cache()),
                            .command = options.command};
        check_program_fits(spec, plan.settings);
        if (!options.choice.image.empty()) {
            plan_image(options, plan);
        }
        if (options.bench) {
            check_benchmark_can_run(options, target);
            plan_benchmark(options, plan);
        }
        plan.folder = planned.folder / plan.target;
        planned.jobs.push_back(std::move(plan));
    }
    return planned;
}

void queue_submission(SubmissionPlan plan, const slurm::Scheduler& scheduler,
                      slurm::Submission& submission, const Session& session) {
    // A refusal should not come after gigabytes of downloads.
    for (const slurm::JobPlan& job : plan.jobs) {
        scheduler.check(job);
    }
    submission.bench = plan.bench;
    submission.speed = std::ranges::any_of(plan.jobs, &slurm::JobPlan::speed);
    try {
        for (std::size_t i = 0; i < plan.jobs.size(); ++i) {
            pack_for_job(session, plan.project, plan.targets[i], plan.jobs[i]);
        }
        submission.folder = plan.is_numbered
                                ? slurm::make_submission_folder(plan.project.directory())
                                : plan.folder;
        for (slurm::JobPlan& job : plan.jobs) {
            job.folder = submission.folder / job.target;
        }
        slurm::submit_jobs(scheduler, plan.jobs, submission);
    } catch (const Interrupted&) {
        withdraw_unqueued(plan.jobs, submission);
        session.reporter.note(
            submission.folder.empty()
                ? "no job was submitted"
                : "sbatch was interrupted; if it had queued its job, that fails as it starts");
        throw;
    } catch (const Error&) {
        withdraw_unqueued(plan.jobs, submission);
        throw;
    }
    if (!plan.is_numbered) {
        slurm::number_submission(plan.project.directory(), plan.folder);
    }
}

slurm::Submission find_submission(const std::optional<std::string>& folder,
                                  const Session& session) {
    return slurm::read_submission(
        folder ? fs::path(*folder) : slurm::last_submission_folder(session.project().directory()));
}

} // namespace lockstep
