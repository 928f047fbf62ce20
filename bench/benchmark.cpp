#include "bench/benchmark.hpp"

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/program.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "bench/facts.hpp"
#include "bench/launch.hpp"
#include "bench/script_runs.hpp"
#include "bench/suite_run.hpp"
#include "install/environment/generation.hpp"
#include "install/tree/activation.hpp"
#include "platforms/numerics.hpp"
#include "platforms/probe/host.hpp"

#include <algorithm>
#include <ctime>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

constexpr double seconds_per_workload = 0.1;

RunnerRequest request_for(const Subject& subject, const BenchOptions& options) {
    RunnerRequest request{.device = options.device,
                          .seconds = options.quick ? 0 : seconds_per_workload,
                          .variables = steering_variables(subject.target.spec.facts)};
    if (options.script.empty()) {
        request.source = suite_source();
        request.workloads = workloads_for(subject.target, options);
    } else {
        request.script = fs::absolute(options.script);
        request.argv = {options.script};
        append_all(request.argv, options.arguments);
        request.source = decode_unchecked(read_text_file(options.script));
    }
    return request;
}

ModeRun run_mode(const Subject& subject, const BenchOptions& options, Runner runner, Mode mode,
                 const RunnerRequest& request, Reporter& reporter) {
    return request.script.empty() ? run_suite(subject, options, runner, mode, request, reporter)
                                  : run_script(subject, options, mode, request, reporter);
}

Runner choose_runner(const Subject& subject, const BenchOptions& options, Reporter& reporter) {
    if (options.runner == Runner::python) {
        return Runner::python;
    }
    const std::string obstacle = libtorch_obstacle(subject, options);
    if (obstacle.empty()) {
        return Runner::libtorch;
    }
    if (options.runner == Runner::libtorch) {
        throw Error(ErrorCode::unsupported, "the LibTorch runner cannot be used", {obstacle},
                    "leave out `--runner`; the Python runner gives the same results");
    }
    reporter.detail("not using the LibTorch runner: " + obstacle);
    return Runner::python;
}

void run_modes(const Subject& subject, const BenchOptions& options, const RunnerRequest& request,
               Runner runner, Report& report, Reporter& reporter) {
    report.runner = runner == Runner::libtorch ? "libtorch" : "python";
    for (const Mode mode : options.modes) {
        reporter.begin(fmt::format("Running in {} mode", to_string(mode)), 0,
                       Reporter::Unit::items);
        report.runs[mode] = run_mode(subject, options, runner, mode, request, reporter);
        reporter.end();
    }
}

void record_environment(const Subject& subject, Report& report, Reporter& reporter) {
    const TreeReport tree = verify_generation(subject.folder, reporter);
    reporter.end();
    report.target = subject.target.spec.name;
    report.lock_digest = section_digest(subject.target);
    report.environment_digest = tree.digest.value_or(Sha256());
    report.damaged_files = tree.problems.size();
    report.edited.assign(tree.edited.begin(), tree.edited.end());
    if (!report.edited.empty()) {
        reporter.warning(fmt::format("open for editing: {}", list_in_words(report.edited)),
                         fmt::format("`lockstep edit --undo {}` restores the locked files",
                                     join(report.edited, " ")));
    } else if (!tree.problems.empty()) {
        reporter.warning(fmt::format("the environment differs from its lock in {}, such as `{}`",
                                     count_of(tree.problems.size(), "file"), tree.problems[0].path),
                         "`lockstep verify --repair` restores it");
    }
}

} // namespace

const LockedPackage& torch_of(const LockedTarget& target) {
    const LockedPackage* torch = locked_project(target, "torch");
    if (torch == nullptr) {
        throw Error(ErrorCode::not_found,
                    fmt::format("the target `{}` has no torch to test", target.spec.name), {},
                    "add it with `lockstep add torch`, or if a group has it, pass `--group NAME`");
    }
    return *torch;
}

void check_strict_mode_fits(const Subject& subject, const BenchOptions& options) {
    if (options.launcher.empty() && contains(options.modes, Mode::strict)) {
        try {
            check_strict_numerics(HostProbe(subject.inherited).basic_facts());
        } catch (const Error& error) {
            throw error.with_hint(
                "use a newer node, or leave strict mode out with `--mode native`");
        }
    }
}

std::vector<std::string> recorded_launcher(std::vector<std::string> words, const Variables& user) {
    const Variables secrets = secret_variables(user);
    for (std::string& word : words) {
        word = with_names_for_values(without_secrets(word), secrets);
    }
    return words;
}

std::string device_of(const TargetFacts& target) {
    if (!target.ipu.empty()) {
        return "ipu";
    }
    return target.cuda || target.rocm || !target.gpu.empty() ? "cuda" : "cpu";
}

Report run_benchmark(const Subject& subject, const BenchOptions& given, Reporter& reporter) {
    BenchOptions options = given;
    if (options.device.empty()) {
        options.device = device_of(subject.target.spec.facts);
    }
    torch_of(subject.target);
    check_strict_mode_fits(subject, options);
    if (options.launcher.empty() && contains(options.modes, Mode::strict)) {
        tell_of_few_cores(subject.target.spec.environment.threads, reporter);
    }
    const RunnerRequest request = request_for(subject, options);
    const bool built_in = options.script.empty();
    Report report{.label = printable(options.label),
                  .id = unique_suffix(),
                  .lockstep_version = std::string(program_version()),
                  .created = {std::time(nullptr)},
                  .suite = built_in ? "built-in" : printable(options.script.filename().string()),
                  .suite_digest = built_in ? suite_digest() : Sha256::of(request.source),
                  .only = options.only,
                  .quick = options.quick,
                  .launcher = recorded_launcher(options.launcher, subject.inherited)};
    const Runner runner = choose_runner(subject, options, reporter);
    try {
        run_modes(subject, options, request, runner, report, reporter);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported || runner == Runner::python ||
            options.runner == Runner::libtorch) {
            throw;
        }
        reporter.note(fmt::format("using the Python runner, because the LibTorch runner failed: {}",
                                  error.root_cause()));
        run_modes(subject, options, request, Runner::python, report, reporter);
    }
    record_environment(subject, report, reporter);
    return report;
}

ModeRun check_installation(const Subject& subject, Reporter& reporter) {
    const TargetSpec& spec = subject.target.spec;
    const Mode mode = spec.environment.numerics == Numerics::strict ? Mode::strict : Mode::native;
    const BenchOptions options{.modes = {mode},
                               .device = device_of(spec.facts),
                               .only = {"exact", "matmul-float32", "train-cnn"},
                               .quick = true};
    torch_of(subject.target);
    if (mode == Mode::strict) {
        check_strict_numerics(HostProbe(subject.inherited).basic_facts());
    }
    reporter.begin("Checking torch", 0, Reporter::Unit::items);
    ModeRun run =
        run_mode(subject, options, Runner::python, mode, request_for(subject, options), reporter);
    reporter.end();
    return run;
}

} // namespace lockstep::bench
