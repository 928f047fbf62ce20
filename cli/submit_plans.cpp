#include "cli/submit_plans.hpp"

#include "base/text.hpp"
#include "bench/benchmark.hpp"
#include "bench/facts.hpp"
#include "bench/suite.hpp"
#include "cli/bench.hpp"
#include "cli/bench_compare.hpp"
#include "cli/environments.hpp"
#include "cli/image_use.hpp"
#include "cli/shared_sections.hpp"
#include "deploy/slurm/job_packs.hpp"
#include "project/sync_target.hpp"

#include "platforms/probe/host.hpp"
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr std::uint64_t most_job_nodes = 100'000;

/// Empty for all of them.
std::vector<std::string> job_target_names(const Invocation& invocation, const Project& project) {
    if (invocation.has("--all-targets")) {
        return {};
    }
    if (std::vector<std::string> names = invocation.targets(); !names.empty()) {
        return names;
    }
    // The only target is meant even if it does not fit the login node, which is not where it runs.
    if (fs::exists(project.manifest_path())) {
        if (const Manifest manifest = project.read_manifest(); manifest.targets.size() == 1) {
            return {manifest.targets.front().name};
        }
    }
    try {
        return {choose_target_name(project, environment_choice(invocation), invocation.variables)};
    } catch (const Error& error) {
        throw error.code() == ErrorCode::unsupported
            ? error.with_hint("say which nodes the job is for, with `--target NAME`")
            : error;
    }
}

JobSettings job_settings_of(const Invocation& invocation, const Project& project,
                            const std::string& target) {
    JobSettings settings;
    if (fs::exists(project.manifest_path())) {
        settings = project.read_manifest().jobs[target];
    }
    for (const auto& [option, setting] : {std::pair{"--account", &settings.account},
                                          {"--partition", &settings.partition},
                                          {"--time", &settings.time},
                                          {"--gpus", &settings.gpus},
                                          {"--scratch", &settings.scratch},
                                          {"--program", &settings.program}}) {
        if (invocation.has(option)) {
            *setting = invocation.value(option);
        }
    }
    // The job hands paths below it to a command that may change its folder.
    if (!settings.scratch.empty() && settings.scratch.find_first_of("/~$") != 0) {
        throw Error(ErrorCode::usage,
                    fmt::format("`{}` cannot be the nodes' storage", settings.scratch),
                    {"it is a relative path"}, "write it like `/local/$USER` or `$TMPDIR`");
    }
    if (invocation.has("--nodes")) {
        settings.nodes = parse_unsigned(invocation.value("--nodes")).value_or(0);
        if (settings.nodes == 0 || settings.nodes > most_job_nodes) {
            throw Error(ErrorCode::usage, fmt::format("`--nodes` takes a count from 1, not `{}`",
                                                      invocation.value("--nodes")));
        }
    }
    for (std::string& option : invocation.values("--option")) {
        settings.options.push_back(std::move(option));
    }
    return settings;
}

/// What would fail on the nodes is refused here, before any wait in the queue.
void check_benchmark_can_run(const Invocation& invocation, const LockedTarget& target) {
    if (!invocation.has("--image") && bench::locked_project(target, "torch") == nullptr) {
        throw Error(ErrorCode::not_found,
                    fmt::format("the target `{}` has no torch to test", target.spec.name), {},
                    "add it with `lockstep add torch`");
    }
    if (invocation.has("--script")) {
        File::open_to_read(invocation.value("--script"));
        return;
    }
    std::vector<std::string> workloads;
    for (const bench::Workload& workload : bench::suite()) {
        workloads.emplace_back(workload.name);
    }
    bench::check_selection(workloads, only_patterns(invocation));
}

void plan_benchmark(const Invocation& invocation, slurm::JobPlan& plan) {
    for (const Option& option : measuring_options()) {
        for (const std::string& value : invocation.values(option.name)) {
            plan.bench_arguments.push_back(option.name);
            if (option.takes != Option::Takes::nothing) {
                plan.bench_arguments.push_back(value);
            }
        }
    }
    if (invocation.has("--device")) {
        plan.device = invocation.value("--device");
    }
    if (plan.settings.nodes > 1 && plan.device != "ipu" && !invocation.has("--no-scaling")) {
        plan.scaling_steps = invocation.has("--quick") ? 5 : 30;
    }
}

void plan_image(const Invocation& invocation, slurm::JobPlan& plan) {
    used_image_format(invocation);
    check_launcher_and_image(invocation);
    plan.image = fs::absolute(invocation.value("--image")).lexically_normal();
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
                            "[targets.{}.slurm]\nprogram = \"~/{}/bin/lockstep\"",
                            spec.name, to_string(spec.facts.platform)));
}

} // namespace

std::vector<Option> job_options() {
    constexpr auto one = Option::Takes::one;
    return {
        {"-A,--account", "the allocation to charge", one, "NAME"},
        {"-p,--partition", "the group of nodes to queue for", one, "NAME"},
        {"-N,--nodes", "how many nodes (default: 1)", one, "N"},
        {"--gpus", "GPUs on each node, such as `2` or `a100:4` (default: 1 for a GPU target)", one,
         "N"},
        {"-t,--time", "the time limit: `30` minutes, `2:00:00` hours, `1-0` days", one, "TIME"},
        {"--scratch", "the nodes' own storage (default: their $SLURM_TMPDIR, $TMPDIR or /tmp)", one,
         "DIR"},
        {"--option", "one more option for sbatch, as in `--option=--mem=32G`", Option::Takes::many,
         "OPTION"},
        {"--program", "the lockstep to use on the nodes, instead of sending this one", one, "PATH"},
        {"--image", "send this file from `lockstep image`, instead of installing", one, "FILE"},
        {"--all-targets", "submit a job for each Linux target"},
    };
}

std::vector<PlannedJob> plan_jobs(Invocation& invocation, const Project& project) {
    std::vector<PlannedJob> jobs;
    for (LockedTarget& target :
         choose_locked_targets(project, job_target_names(invocation, project),
                               environment_choice(invocation), invocation.dry_run, invocation)) {
        const TargetSpec& spec = target.spec;
        slurm::JobPlan plan{.target = spec.name,
                            .settings = job_settings_of(invocation, project, spec.name),
                            .device = bench::device_of(spec.facts),
                            .directory = fs::current_path(),
                            .pack = slurm::held_pack_name(invocation.cache()),
                            .command = invocation.values("CMD")};
        check_program_fits(spec, plan.settings);
        if (invocation.has("--image")) {
            plan_image(invocation, plan);
        }
        if (invocation.has("--bench")) {
            check_benchmark_can_run(invocation, target);
            plan_benchmark(invocation, plan);
        }
        jobs.push_back({std::move(target), std::move(plan)});
    }
    return jobs;
}

} // namespace lockstep::cli
