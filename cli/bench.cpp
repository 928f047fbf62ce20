#include "cli/bench.hpp"

#include "base/text.hpp"
#include "bench/benchmark.hpp"
#include "bench/presentation.hpp"
#include "cli/bench_compare.hpp"
#include "cli/commands.hpp"
#include "cli/image_use.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fmt/format.h>
#include <unistd.h>

namespace lockstep::cli {
namespace {

using bench::Mode;

constexpr const char* bench_details =
    R"(Runs a suite of torch workloads twice: in strict mode, with the kernels and threads pinned as
`numerics = "strict"` pins them, and in native mode, as the machine chooses. Checks each result
against a float64 reference, times it, and writes a report for `lockstep bench compare`. The exit
status is 1 if a result is wrong.

Examples:
  lockstep bench --out laptop.json
  lockstep bench --target gpu --launcher 'srun --gpus 1' --out gpu.json
  lockstep bench --script train.py --out mine.json     fingerprint the tensors that it leaves
  lockstep bench --image env.sif --out container.json
  lockstep bench compare laptop.json gpu.json)";

/// Splits at white space outside quotes, as a shell would, but expands nothing.
std::vector<std::string> launcher_words(std::string_view text) {
    std::vector<std::string> words;
    char quote = 0;
    bool in_word = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (quote == 0 && is_space(c)) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true)) {
            words.emplace_back();
        }
        if (c == '\\' && quote != '\'' && i + 1 < text.size()) {
            words.back() += text[++i];
        } else if ((c == '\'' || c == '"') && (quote == 0 || quote == c)) {
            quote = quote == 0 ? c : '\0';
        } else {
            words.back() += c;
        }
    }
    if (quote != 0) {
        throw Error(ErrorCode::usage, "`--launcher` has a quote that is never closed");
    }
    return words;
}

bench::BenchOptions bench_options(const Invocation& invocation) {
    bench::BenchOptions options{.device = invocation.value("--device"),
                                .launcher = launcher_words(invocation.value("--launcher")),
                                .only = only_patterns(invocation),
                                .quick = invocation.has("--quick"),
                                .script = invocation.value("--script"),
                                .label = invocation.value("--label")};
    if (invocation.has("--mode")) {
        options.modes = {invocation.value("--mode") == "strict" ? Mode::strict : Mode::native};
    }
    if (invocation.has("--runner")) {
        options.runner = invocation.value("--runner") == "python" ? bench::Runner::python
                                                                  : bench::Runner::libtorch;
    }
    return options;
}

bench::Subject subject_of(const Environment& environment, const Variables& variables) {
    return {environment.target, environment.folder, environment.project_dir, variables};
}

/// Finds out before the run, which may have waited in a queue.
void check_writable(const fs::path& file) {
    const fs::path folder = fs::absolute(file).parent_path();
    if (fs::is_directory(file) || access(folder.c_str(), W_OK) != 0) {
        throw system_failure(fmt::format("cannot write `{}`", file.string()),
                             fs::is_directory(file) ? EISDIR : errno)
            .with_hint("name another file with `--out`");
    }
}

std::string default_file(const bench::Report& report) {
    std::string name = report.label.empty() ? report.any_run().fact("host") : report.label;
    std::ranges::replace_if(
        name, [](char c) { return !is_alphanumeric(c) && c != '.' && c != '-'; }, '_');
    return fmt::format("bench-{}.json", name.substr(0, 100));
}

std::string hardware_of(const bench::Run& run) {
    const std::string name = run.fact(run.fact("device") == "cpu" ? "cpu" : "accelerator");
    return fmt::format("torch {} on the device `{}`{}", run.fact("torch"), run.fact("device"),
                       name.empty() ? "" : " (" + name + ")");
}

std::vector<std::string> row_of(const bench::Report& report, const std::string& name, bool timed) {
    std::vector<std::string> row{name};
    double used = 0;
    for (const auto& [mode, run] : report.runs) {
        const bench::Result* result = run.find(name);
        const bool ran = result != nullptr && result->failure.empty();
        row.push_back(ran ? result->sha256.hex().substr(0, 8) : "-");
        if (timed) {
            row.push_back(ran && result->timing ? bench::format_seconds(result->timing->median)
                                                : "-");
            used = std::max(used,
                            ran && result->accuracy ? result->accuracy->tolerance_used : HUGE_VAL);
        }
    }
    if (timed && report.runs.size() > 1) {
        const auto cost = strict_cost(report, name);
        row.push_back(cost ? fmt::format("{:.2f}x", *cost) : "-");
    }
    if (timed) {
        row.push_back(used > 1    ? "WRONG"
                      : used == 0 ? "exact"
                                  : fmt::format("{:.2g}% of bound", 100 * used));
    }
    return row;
}

void print_report(Console& console, const bench::Report& report, bool timed) {
    std::vector<std::vector<std::string>> rows{{timed ? "Workload" : "Tensor"}};
    for (const auto& [mode, run] : report.runs) {
        rows[0].emplace_back(mode == Mode::strict ? "Strict hash" : "Native hash");
        if (timed) {
            rows[0].emplace_back("Time");
        }
    }
    if (timed && report.runs.size() > 1) {
        rows[0].emplace_back("Strict cost");
    }
    if (timed) {
        rows[0].emplace_back("Error");
    }
    for (const bench::Result& result : report.any_run().results) {
        rows.push_back(row_of(report, result.name, timed));
    }
    console.print_table(rows);
    if (timed && report.was_busy()) {
        console.warning("other programs kept the machine busy, so the times say little",
                        "the hashes are not affected; for times, use an idle node");
    } else if (const auto cost = strict_cost(report)) {
        console.print(fmt::format(
            "\nStrict mode takes {:.2f} times as long as native mode (geometric mean{}).", *cost,
            report.quick ? " of single runs" : ""));
    }
}

std::vector<std::string> faults_in(const bench::Run& run, std::string_view lead = {}) {
    std::vector<std::string> faults;
    for (const bench::Result& result : run.results) {
        if (const std::string fault = result.fault(); !fault.empty()) {
            faults.push_back(fmt::format("{}`{}` {}", lead, result.name, fault));
        }
    }
    return faults;
}

/// Gives whether there were none.
bool report_faults(Console& console, const bench::Run& run,
                   const std::vector<std::string>& faults) {
    if (!faults.empty()) {
        console.error(Error(
            ErrorCode::process, hardware_of(run) + " did not compute what it should", faults,
            "`lockstep verify` checks the installed files; if they are intact, try another node"));
    }
    return faults.empty();
}

int deliver_report(Invocation& invocation, const bench::Report& report) {
    Console& console = invocation.console();
    std::string file = invocation.value("--out");
    const std::string text = render_report(report);
    if (file.empty() && !invocation.json()) {
        file = default_file(report);
    }
    if (!file.empty()) {
        write_file_atomically(file, text);
    }
    console.status(
        fmt::format("Measured {} with the {} runner in {}", hardware_of(report.any_run()),
                    report.runner == "python" ? "Python" : "LibTorch", console.elapsed()));
    if (invocation.json()) {
        console.write(text);
    }
    const int status = show_report(invocation, report);
    if (!file.empty()) {
        console.status(fmt::format("Wrote `{}`, for `lockstep bench compare`", file));
    }
    return status;
}

int run_bench(Invocation& invocation) {
    Console& console = invocation.console();
    const bench::BenchOptions options = bench_options(invocation);
    const std::string file = invocation.value("--out");
    if (!file.empty() || !invocation.json()) {
        check_writable(file.empty() ? "bench-HOST.json" : file);
    }
    const bool has_image = invocation.has("--image");
    check_launcher_and_image(invocation);
    if (has_image && invocation.dry_run) {
        used_image_format(invocation);
        console.status(fmt::format("Would run the benchmark in `{}`", invocation.value("--image")));
        return exit_done;
    }
    const auto [environment, variables] =
        has_image ? enter_image(invocation, {file, options.script})
                  : EnteredImage{environment_for_program(invocation), invocation.variables};
    if (invocation.dry_run) {
        console.status(
            fmt::format("Would run the benchmark in `{}`", shown_path(environment.prefix)));
        return exit_done;
    }
    return deliver_report(invocation,
                          run_benchmark(subject_of(environment, variables), options, console));
}

} // namespace

void check_launcher_and_image(const Invocation& invocation) {
    if (invocation.has("--launcher") && invocation.has("--image")) {
        throw Error(ErrorCode::usage, "`--launcher` does not go with `--image`", {},
                    "put the launcher in front, as in `srun lockstep bench --image env.sif`");
    }
}

int show_report(Invocation& invocation, const bench::Report& report) {
    Console& console = invocation.console();
    if (!invocation.json()) {
        print_report(console, report, report.suite == "built-in");
    }
    std::vector<std::string> faults;
    for (const auto& [mode, run] : report.runs) {
        std::ranges::move(faults_in(run, fmt::format("in {} mode, ", to_string(mode))),
                          std::back_inserter(faults));
    }
    return report_faults(console, report.any_run(), faults) ? exit_done : exit_no;
}

Json check_torch(Invocation& invocation, const Environment& environment) {
    Console& console = invocation.console();
    bench::Run run;
    try {
        run = check_installation(subject_of(environment, invocation.variables), console);
    } catch (const Error& error) {
        throw error.within("the environment is installed, but its check failed");
    }
    const std::vector<std::string> faults = faults_in(run);
    if (report_faults(console, run, faults)) {
        console.status(fmt::format("Checked {}: {} gave the right results", hardware_of(run),
                                   count_of(run.results.size(), "workload")));
    }
    return Json::Object{{"passed", faults.empty()},
                        {"faults", faults},
                        {"facts", Json::Object(run.facts.begin(), run.facts.end())}};
}

std::vector<Option> measuring_options() {
    return {
        {"--quick", "time each workload only once"},
        only_option(),
        {"--mode", "run only this mode", Option::Takes::one, "MODE", {"strict", "native"}},
        {"--script", "fingerprint this program's tensors instead of the suite's",
         Option::Takes::one, "FILE"},
        {"--launcher", "start the runner through this command, such as `srun`", Option::Takes::one,
         "CMD"},
        {"--device",
         "compute here instead of on the target's device",
         Option::Takes::one,
         "DEVICE",
         {"cpu", "cuda", "ipu"}},
        {"--runner",
         "what drives torch (default: libtorch where it can)",
         Option::Takes::one,
         "RUNNER",
         {"libtorch", "python"}},
    };
}

Command bench_command() {
    std::vector<Option> options{
        {"--out", "where to write the report (default: bench-HOST.json)", Option::Takes::one,
         "FILE"},
        {"--label", "what a comparison calls this report (default: the host)", Option::Takes::one,
         "NAME"},
    };
    std::ranges::move(measuring_options(), std::back_inserter(options));
    std::ranges::move(use_options(), std::back_inserter(options));
    options.push_back(image_option());
    return {.name = "bench",
            .summary = "Record what torch computes here, and how fast",
            .details = bench_details,
            .options = options,
            .subcommands = {bench_compare_command()},
            .run = run_bench};
}

} // namespace lockstep::cli
