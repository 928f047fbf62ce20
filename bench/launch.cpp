#include "bench/launch.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/limits.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "bench/facts.hpp"
#include "install/tree/activation.hpp"
#include "install/tree/site_libraries.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/site.hpp"
#include "platforms/numerics.hpp"
#include "platforms/probe/host.hpp"
#include "platforms/probe/modules.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

/// The version that third_party/conda-libtorch.txt names. Each release has its own ABI.
constexpr std::string_view runner_torch = "2.10.0";

/// conda keeps LibTorch in `lib`, and a wheel inside the Python package.
std::optional<fs::path> libtorch_folder(const fs::path& folder) {
    std::vector<fs::path> places{folder / "lib"};
    for (const std::string& name : names_in(folder / "lib")) {
        if (name.starts_with("python")) {
            places.push_back(folder / "lib" / name / "site-packages/torch/lib");
        }
    }
    const auto found = std::ranges::find_if(
        places, [](const fs::path& place) { return fs::exists(place / "libtorch.so"); });
    return found == places.end() ? std::nullopt : std::optional(*found);
}

std::vector<std::string> libraries_to_load(const fs::path& folder) {
    const fs::path place = libtorch_folder(folder).value_or(folder / "lib");
    // A wheel would take the system's C++ library, which may be older than the runner needs. So
    // the environment's comes first, or else, by name, the one that the runner was built with.
    const fs::path standard = folder / "lib/libstdc++.so.6";
    std::vector<std::string> paths{fs::exists(standard) ? standard : standard.filename()};
    for (const char* name : {"libtorch_global_deps.so", "libtorch.so"}) {
        if (fs::exists(place / name)) {
            paths.push_back(place / name);
        }
    }
    paths.push_back(libtorch_runner_files().at(1));
    return paths;
}

/// Native mode is what the user's program gets without `numerics = "strict"`.
Variables variables_for(const Subject& subject, Mode mode, Reporter& reporter) {
    return variables_in_mode({subject.target, subject.folder, subject.project_dir},
                             mode == Mode::strict ? Numerics::strict : Numerics::native,
                             subject.inherited, reporter);
}

/// The modules that the user has loaded count like the target's.
void add_site_facts(RunnerReply& reply, const LockedTarget& target, const Variables& variables) {
    std::vector<std::string> provided;
    for (const SiteFile& file : find_site_files(target, variables)) {
        provided.push_back(fmt::format("{} as {}", provided_title(*file.package),
                                       fs::weakly_canonical(file.path).string()));
    }
    reply.facts["modules"] = printable(join(loaded_modules(variables), ", "));
    reply.facts["provided"] = printable(join(provided, ", "));
}

std::string last_lines(std::string_view text) {
    const std::vector<std::string_view> lines = split(trim(text), '\n');
    const auto kept = static_cast<std::ptrdiff_t>(std::min<std::size_t>(lines.size(), 12));
    return join({lines.end() - kept, lines.end()}, "\n");
}

std::string how_it_ended(const ProcessResult& process, const RunnerReply& reply) {
    const std::string during =
        reply.results.empty() ? "" : fmt::format(" during `{}`", reply.results.back().name);
    if (process.status > 128 && process.status < 128 + SIGRTMIN) {
        return fmt::format("it was ended{} by signal {} ({})", during, process.status - 128,
                           to_lower(strsignal(process.status - 128)));
    }
    return fmt::format("it ended{} with status {}", during, process.status);
}

Error failure_of(const ProcessResult& process, const RunnerReply& reply,
                 const RunnerRequest& request, const BenchOptions& options) {
    std::vector<std::string> causes{reply.abort.empty() ? how_it_ended(process, reply)
                                                        : reply.abort};
    const bool in_script = !request.script.empty() && reply.stage == "work";
    if ((reply.abort.empty() || in_script) && !trim(process.err).empty()) {
        causes.push_back(last_lines(process.err));
    }
    const auto failure = [&](const std::string& summary, const std::string& hint) {
        return Error(ErrorCode::process, summary, causes, hint)
            .quoting(reply.abort + last_lines(process.err));
    };
    if (reply.starts == 0) {
        return failure("the benchmark's runner did not start",
                       options.launcher.empty()
                           ? "`lockstep verify` checks the environment's files"
                           : "the launcher must run the command that is added to it, pass stdin "
                             "and stdout on unchanged, and see the environment's folder");
    }
    if (process.status == 128 + SIGILL) {
        return failure("torch uses instructions that this CPU lacks",
                       "strict mode needs AVX2 or POWER9; `--mode native` leaves it out");
    }
    if (reply.stage == "import") {
        return failure("torch cannot be loaded",
                       "`lockstep verify` checks the environment's files");
    }
    if (reply.stage == "device") {
        return failure(fmt::format("torch cannot use the {} on `{}`",
                                   request.device == "ipu" ? "IPU" : "GPU",
                                   variable(reply.facts, "host")),
                       "run this on a node that has one, or through `lockstep bench --launcher`; "
                       "`lockstep bench --device cpu` measures the CPU instead");
    }
    return in_script
               ? failure(fmt::format("`{}` failed", options.script.string()),
                         std::string("it must run to its end under `lockstep run python`, with "
                                     "nothing to read on stdin; its arguments go after `--`") +
                             (request.trace ? "\nif it does, try it without `--trace`" : ""))
               : failure("the benchmark's runner stopped early", "`-v` shows all that it printed");
}

void check_pins(const RunnerReply& reply, const LockedTarget& target) {
    for (const StrictVariable& pin : strict_pins(target)) {
        if (variable(reply.variables, pin.variable) != pin.value.value_or("")) {
            throw Error(
                ErrorCode::process, "strict mode's settings did not reach the runner",
                {fmt::format("`{}` is `{}` there, not `{}`", pin.variable,
                             variable(reply.variables, pin.variable), pin.value.value_or(""))},
                "the launcher must pass environment variables on: leave out options such "
                "as `--cleanenv` and `--export=NONE`");
        }
    }
}

/// The locked libm's path differs between machines, and is no cause of other results.
void forget_preloaded_libm(Variables& variables) {
    const std::string list = variable(variables, "LD_PRELOAD");
    if (list.ends_with(fs::path(libm_path).filename().string())) {
        const std::size_t end = list.rfind(':');
        variables.erase("LD_PRELOAD");
        if (end != std::string::npos) {
            variables["LD_PRELOAD"] = list.substr(0, end);
        }
    }
}

void check_own_torch(const RunnerReply& reply, const fs::path& folder) {
    const std::string inside = printable(fs::weakly_canonical(folder).string()) + '/';
    std::string problem = "the runner loaded no `libtorch_cpu.so`";
    for (const std::string& file : mapped_files(reply)) {
        if (file.ends_with("/libtorch_cpu.so")) {
            problem = file.starts_with(inside) ? "" : fmt::format("the runner loaded `{}`", file);
            if (!problem.empty()) {
                break;
            }
        }
    }
    if (!problem.empty()) {
        throw Error(
            ErrorCode::conflict, "the torch that ran is not this environment's", {problem},
            "unset `LD_LIBRARY_PATH` and `LD_PRELOAD`, or unload the modules that set them");
    }
}

} // namespace

std::string libtorch_obstacle(const Subject& subject, const BenchOptions& options) {
    const TargetFacts& facts = subject.target.spec.facts;
    const LockedPackage* torch = locked_project(subject.target, "torch");
    if (!options.script.empty()) {
        return "a script needs Python";
    }
    if (options.device != "cpu" && (options.device == "ipu" || facts.rocm)) {
        return "it drives only CPUs and NVIDIA's GPUs";
    }
    if (torch == nullptr || split(torch->version.str(), '+')[0] != runner_torch) {
        return fmt::format("it was built for torch {}", runner_torch);
    }
    if (facts.platform != HostProbe({}).basic_facts().platform) {
        return "it was built for another architecture";
    }
    if (libtorch_runner_files().empty()) {
        return "this lockstep was built without it";
    }
    return libtorch_folder(subject.folder) ? "" : "the environment has no `libtorch.so`";
}

RunnerReply launch_runner(const Subject& subject, const BenchOptions& options, Runner runner,
                          Mode mode, RunnerRequest request, Reporter& reporter) {
    ProcessRequest start{.arguments = options.launcher,
                         .variables = variables_for(subject, mode, reporter)};
    if (runner == Runner::libtorch) {
        request.load = libraries_to_load(subject.folder);
        start.arguments.push_back(libtorch_runner_files().at(0));
        start.input = libtorch_input(request);
    } else {
        start.arguments.insert(start.arguments.end(), {subject.folder / "bin/python", "-"});
        start.input = python_input(request);
    }
    reporter.detail(fmt::format("running `{}`", join(start.arguments, " ")));
    ProcessResult process = run_process(start);
    check_interrupt();
    if (const std::string printed(trim(process.err)); !printed.empty()) {
        reporter.detail(printed);
    }
    RunnerReply reply = parse_reply(std::move(process.out));
    if (!reply.complete || process.status != 0) {
        const Error failure = failure_of(process, reply, request, options);
        const bool early = reply.starts == 0 || reply.stage == "import";
        throw runner == Runner::libtorch && early ? failure.with_code(ErrorCode::unsupported)
                                                  : failure;
    }
    if (const std::string used = variable(reply.facts, "device"); used != request.device) {
        throw Error(ErrorCode::process,
                    fmt::format("torch ran on `{}`, not on `{}`", used, request.device));
    }
    if (mode == Mode::strict) {
        check_pins(reply, subject.target);
        forget_preloaded_libm(reply.variables);
    }
    if (request.needs_torch) {
        check_own_torch(reply, subject.folder);
    }
    add_target_facts(reply, subject.target, options.launcher.empty() ? cpu_quota() : std::nullopt);
    add_site_facts(reply, subject.target, start.variables);
    return reply;
}

} // namespace lockstep::bench
