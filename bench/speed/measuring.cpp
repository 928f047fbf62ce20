#include "bench/speed/measuring.hpp"

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "bench/facts.hpp"
#include "bench/launch.hpp"
#include "bench/script/arguments.hpp"
#include "bench/suite.hpp"

#include <csignal>
#include <ctime>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view speed_driver();
std::string_view speed_worker();
} // namespace lockstep::embedded

namespace lockstep::speed {
namespace {

constexpr std::uint64_t most_threads = 4096;

std::string driver_source(const bench::BenchOptions& options,
                          const std::vector<std::uint64_t>& threads) {
    std::vector<std::string> script;
    if (!options.script.empty()) {
        script = options.arguments;
        script.insert(script.begin(), fs::absolute(options.script));
    }
    const Json plan = Json::Object{
        {"device", options.device},
        {"quick", options.quick},
        {"threads", Json::Array(threads.begin(), threads.end())},
        {"workloads", script.empty() ? chosen_workloads(options.only)
                                     : std::vector{printable(options.script.filename().string())}},
        {"script", transformed(script, bench::script_word)},
        {"worker", embedded::speed_worker()}};
    // A JSON string is a Python string too.
    return fmt::format("{}\ndrive = driver({})\n", embedded::speed_driver(),
                       Json(plan.dump(Json::Layout::compact)).dump());
}

Error worker_failure(const Json& failure, const bench::BenchOptions& options) {
    const auto count = [&failure](std::string_view key) {
        return count_of(static_cast<std::uint64_t>(failure.at(key).as_integer()), "thread");
    };
    const std::string script = options.script.string();
    if (!failure["emulator"].is_null()) {
        return {
            ErrorCode::unsupported,
            fmt::format("`bench speed` cannot time what runs inside `{}`",
                        printable(failure.at("emulator").as_string())),
            {"each number of threads gets a new process, which would run on the real CPU"},
            "leave it out of `--launcher`; `lockstep bench` compares results under an emulator"};
    }
    if (!failure["own_threads"].is_null()) {
        return {ErrorCode::conflict,
                fmt::format("`{}` chooses its own number of threads", script),
                {fmt::format("it was given {}, and set torch to {}", count("threads"),
                             count("own_threads"))},
                "remove its call of `torch.set_num_threads`, or its setting of a variable such as "
                "`OMP_NUM_THREADS`; torch then takes what it is given"};
    }
    const std::int64_t status = failure.at("status").as_integer();
    std::vector<std::string> causes{status < 0 ? fmt::format("it was ended by signal {}", -status)
                                               : fmt::format("it ended with status {}", status)};
    const std::string& printed = failure.at("printed").as_string();
    if (!printed.empty()) {
        causes.push_back(printed);
    }
    const char* const hint =
        status == -SIGKILL ? "it may have run out of memory; the built-in workloads need 2 GB"
        : script.empty()   ? "`--only` and `--threads` can leave out what fails"
                           : "it must run to its end under `lockstep run python`";
    return Error(ErrorCode::process,
                 fmt::format("{} failed on {}", script.empty() ? "the timing" : '`' + script + '`',
                             count("threads")),
                 causes, hint)
        .quoting(printed);
}

} // namespace

std::vector<std::string> chosen_workloads(const std::vector<std::string>& only) {
    std::vector<std::string> names = transformed(
        built_in_workloads, [](const Workload& each) { return std::string(each.name); });
    bench::check_selection(names, only);
    std::erase_if(names, [&only](const auto& name) { return !bench::is_selected(name, only); });
    return names;
}

std::vector<std::uint64_t> parse_threads(const std::vector<std::string>& lists) {
    std::vector<std::uint64_t> counts;
    for (const std::string& list : lists) {
        for (const std::string_view word : split(list, ',')) {
            counts.push_back(parse_unsigned(trim(word)).value_or(0));
            if (counts.back() == 0 || counts.back() > most_threads) {
                throw Error(ErrorCode::usage,
                            fmt::format("`--threads` takes numbers from 1 to {}, not `{}`",
                                        most_threads, list),
                            {}, "write them like `--threads 1,2,4`");
            }
        }
    }
    return sort_unique(std::move(counts));
}

Report measure(const bench::Subject& subject, const bench::BenchOptions& given,
               const std::vector<std::uint64_t>& threads, Reporter& reporter) {
    const TargetSpec& spec = subject.target.spec;
    bench::BenchOptions options = given;
    if (options.device.empty()) {
        options.device = bench::device_of(spec.facts);
    }
    if (options.device == "ipu") {
        throw Error(ErrorCode::unsupported, "`bench speed` cannot time an IPU", {},
                    "`--device cpu` times this machine's CPU");
    }
    if (options.modes.size() != 1) {
        const bool strict = spec.environment.numerics == Numerics::strict;
        options.modes = {strict ? bench::Mode::strict : bench::Mode::native};
    }
    const LockedPackage& torch = bench::torch_of(subject.target);
    bench::check_strict_mode_fits(subject, options);
    Report report{.label = printable(options.label),
                  .id = unique_suffix(),
                  .lockstep_version = std::string(program_version()),
                  .created = {std::time(nullptr)},
                  .launcher = bench::recorded_launcher(options.launcher, subject.inherited),
                  .target = spec.name,
                  .lock_digest = section_digest(subject.target),
                  .mode = std::string(to_string(options.modes[0])),
                  .quick = options.quick};
    if (!options.script.empty()) {
        report.script = printable(options.script.filename().string());
        report.arguments = bench::arguments_digest(options.arguments, subject.inherited);
        report.script_digest = Sha256::of(decode_unchecked(read_text_file(options.script)));
    }
    const bench::RunnerRequest request{.device = options.device,
                                       .variables = bench::steering_variables(spec.facts),
                                       .source = driver_source(options, threads)};
    const Progress progress(reporter, "Timing", 0, Reporter::Unit::items);
    const bench::RunnerReply reply = bench::launch_runner(subject, options, bench::Runner::python,
                                                          options.modes[0], request, reporter);
    const Json measured = Json::parse(variable(reply.facts, "speed"));
    if (!measured["failure"].is_null()) {
        throw worker_failure(measured["failure"], options);
    }
    report.facts = bench::describe_run(reply, torch, fs::weakly_canonical(subject.folder)).facts;
    // These describe the runner, which only waits for the workers.
    report.facts.erase("threads");
    report.facts.erase("tf32");
    read_measurements(measured, report);
    return report;
}

} // namespace lockstep::speed
