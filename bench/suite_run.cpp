#include "bench/suite_run.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "bench/facts.hpp"
#include "bench/launch.hpp"
#include "bench/measure.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

struct Obstacle {
    std::string cause;
    std::string hint;
};

std::optional<Obstacle> obstacle_to(const Workload& workload, const LockedTarget& target,
                                    const BenchOptions& options) {
    if (workload.kind == "numpy" && locked_project(target, "numpy") == nullptr) {
        return Obstacle{fmt::format("the target `{}` has no NumPy", target.spec.name),
                        "add it with `lockstep add numpy`"};
    }
    if (options.device == "ipu" && !workload.needs_python() &&
        (workload.dtype != "float32" || workload.name.starts_with("gradient"))) {
        return Obstacle{"poptorch has no float64, no bfloat16 and no gradient outside training",
                        "`--device cpu` runs it on the CPU"};
    }
    if (workload.is_strict_only() && !contains(options.modes, Mode::strict)) {
        return Obstacle{"in native mode it would differ on every run", "leave out `--mode`"};
    }
    return std::nullopt;
}

/// Moves the workloads that need Python into a request of their own.
RunnerRequest take_python_workloads(RunnerRequest& request) {
    RunnerRequest taken = request;
    taken.needs_torch = false;
    taken.source = python_suite_source();
    std::erase_if(taken.workloads, [](const Workload& each) { return !each.needs_python(); });
    std::erase_if(request.workloads, [](const Workload& each) { return each.needs_python(); });
    return taken;
}

/// The tensors go on pointing into `python`.
void add_python_reply(RunnerReply& reply, const RunnerReply& python) {
    append_all(reply.results, python.results);
    for (const char* name : {"hash_order", "numpy_kernels"}) {
        reply.facts[name] = variable(python.facts, name);
    }
    if (variable(python.facts, "host") != variable(reply.facts, "host")) {
        reply.facts["python_host"] = variable(python.facts, "host");
    }
}

} // namespace

std::vector<Workload> workloads_for(const LockedTarget& target, const BenchOptions& options) {
    check_selection(
        transformed(suite(), [](const Workload& each) { return std::string(each.name); }),
        options.only);
    std::vector<Workload> chosen;
    for (const Workload& each : suite()) {
        if (is_selected(each.name, options.only) && !obstacle_to(each, target, options)) {
            chosen.push_back(each);
        }
    }
    for (const std::string& pattern : options.only) {
        const auto matches = [&](const Workload& each) {
            return is_selected(each.name, {pattern});
        };
        if (std::ranges::none_of(chosen, matches)) {
            const Obstacle obstacle =
                obstacle_to(*std::ranges::find_if(suite(), matches), target, options)
                    .value_or(Obstacle{});
            throw Error(ErrorCode::usage, fmt::format("cannot run `{}`", pattern), {obstacle.cause},
                        obstacle.hint);
        }
    }
    return chosen;
}

ModeRun run_suite(const Subject& subject, const BenchOptions& options, Runner runner, Mode mode,
                  RunnerRequest request, Reporter& reporter) {
    request.deterministic = mode == Mode::strict;
    if (mode == Mode::native) {
        std::erase_if(request.workloads,
                      [](const Workload& each) { return each.is_strict_only(); });
    }
    const std::vector<Workload> asked = request.workloads;
    RunnerRequest afterwards;
    if (runner == Runner::libtorch) {
        afterwards = take_python_workloads(request);
    } else {
        request.source += python_suite_source();
    }
    RunnerReply reply = launch_runner(subject, options, runner, mode, request, reporter);
    RunnerReply python;
    if (!afterwards.workloads.empty()) {
        python = launch_runner(subject, options, Runner::python, mode, afterwards, reporter);
        add_python_reply(reply, python);
    }
    ModeRun run = describe_run(reply, *locked_project(subject.target, "torch"),
                               fs::weakly_canonical(subject.folder));
    for (const Workload& workload : asked) {
        const auto found = std::ranges::find(reply.results, workload.name, &RawResult::name);
        run.results.push_back(
            measure_workload(found == reply.results.end() ? RawResult{} : *found, workload));
    }
    return run;
}

} // namespace lockstep::bench
