#include "cli/bench_compare.hpp"

#include "base/io/files.hpp"
#include "base/io/text_file.hpp"
#include "base/text.hpp"
#include "bench/causes.hpp"
#include "bench/presentation.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using bench::Verdict;

constexpr const char* compare_details =
    R"(Says for each mode and workload whether the reports are `identical` (the same bits), `close` (apart
by no more than rounding explains) or `different`, and names what can cause a difference. The exit
status is 1 if anything is `different`. Needs no project and no torch.

Examples:
  lockstep bench compare laptop.json cluster.json
  lockstep bench compare *.json --html comparison.html
  lockstep bench compare a.json b.json --require identical)";

Console::Style style_of(Verdict verdict) {
    constexpr std::array styles{Console::Style::green, Console::Style::yellow, Console::Style::red};
    return styles.at(static_cast<std::size_t>(verdict));
}

void print_reports(Console& console, const bench::Comparison& comparison) {
    std::vector<std::vector<std::string>> rows{{"Report", "Computed on", "torch", "BLAS"}};
    for (const auto& [name, report] : comparison.reports) {
        const bench::Run& run = report.any_run();
        rows.push_back({name, run.fact(run.fact("device") == "cpu" ? "cpu" : "accelerator"),
                        run.fact("torch"), run.fact("blas")});
    }
    console.print_table(rows);
}

void print_report_findings(Console& console, const bench::ModeComparison& mode,
                           std::size_t report) {
    std::size_t width = 0;
    for (const bench::WorkloadComparison& workload : mode.workloads) {
        width = std::max(width, workload.name.size());
    }
    for (const bench::WorkloadComparison& workload : mode.workloads) {
        if (const bench::Finding& finding = workload.findings[report]; finding.distance) {
            console.print(fmt::format("    {:{}}  {:9}  {}", workload.name, width,
                                      to_string(finding.verdict), bench::measures(finding)));
        }
    }
    for (const std::string& fault : bench::faults_of(mode, report)) {
        console.print("    " + fault, Console::Style::red);
    }
    for (const bench::Cause& cause : mode.causes_of(report)) {
        console.print(fmt::format("    {}: {}", bench::factor_title(cause.factor), cause.detail),
                      Console::Style::cyan);
    }
}

void print_comparison(Console& console, const bench::Comparison& comparison) {
    print_reports(console, comparison);
    for (const std::string& mismatch : comparison.mismatches) {
        console.print("\n" + mismatch, Console::Style::red);
    }
    for (const auto& [mode, compared] : comparison.modes) {
        console.print(fmt::format("\n{}: {} (workloads: {})", to_string(mode),
                                  to_string(compared.verdict), bench::tally(compared)),
                      style_of(compared.verdict));
        for (std::size_t i = 0; i < comparison.reports.size(); ++i) {
            if (compared.verdict_of(i) == Verdict::identical) {
                continue;
            }
            const std::string against =
                i == compared.baseline
                    ? ""
                    : fmt::format(", against `{}`", comparison.reports[compared.baseline].name);
            console.print(fmt::format("  `{}`{}:", comparison.reports[i].name, against),
                          Console::Style::bold);
            print_report_findings(console, compared, i);
        }
    }
    if (const std::string next = bench::advice(comparison); !next.empty()) {
        console.note(next);
    }
}

void write_form(Invocation& invocation, const char* option,
                std::string (*render)(const bench::Comparison&),
                const bench::Comparison& comparison) {
    if (const std::string file = invocation.value(option); !file.empty()) {
        if (!invocation.dry_run) {
            write_file_atomically(file, render(comparison));
        }
        invocation.console().status(
            fmt::format("{} `{}`", invocation.dry_run ? "Would write" : "Wrote", file));
    }
}

int run_compare(Invocation& invocation) {
    refuse_to_replace_a_report(invocation);
    std::vector<bench::NamedReport> reports;
    for (const std::string& file : invocation.values("FILE")) {
        reports.push_back({file, bench::parse_report(read_text_file(file), file)});
    }
    if (reports.size() < 2) {
        throw Error(
            ErrorCode::usage, "a comparison needs two reports or more", {},
            "run `lockstep bench --out FILE` on each machine, and copy the files to one of them");
    }
    bench::name_reports(reports);
    return show_comparison(invocation,
                           bench::compare_reports(std::move(reports), only_patterns(invocation)));
}

} // namespace

void refuse_to_replace_a_report(const Invocation& invocation) {
    for (const char* option : {"--html", "--csv"}) {
        if (const std::string file = invocation.value(option); file.ends_with(".json")) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` names the file to write, and `{}` looks like a report",
                                    option, file),
                        {}, fmt::format("write `{} comparison.{}`", option, option + 2));
        }
    }
}

Option only_option() {
    return {"--only", "only these workloads, such as `matmul,train-cnn`", Option::Takes::many,
            "NAMES"};
}

std::vector<std::string> only_patterns(const Invocation& invocation) {
    std::vector<std::string> patterns;
    for (const std::string& list : invocation.values("--only")) {
        for (const std::string_view pattern : split(list, ',')) {
            patterns.emplace_back(trim(pattern));
        }
    }
    return patterns;
}

std::vector<Option> comparison_options() {
    return {{"--require",
             "what strict mode must be for status 0 (default: close)",
             Option::Takes::one,
             "VERDICT",
             {"identical", "close"}},
            {"--html", "write a page that needs no network", Option::Takes::one, "FILE"},
            {"--csv", "write a table for a spreadsheet", Option::Takes::one, "FILE"}};
}

int show_comparison(Invocation& invocation, const bench::Comparison& comparison,
                    const Json::Object& more) {
    Console& console = invocation.console();
    if (!invocation.json()) {
        print_comparison(console, comparison);
    }
    write_form(invocation, "--html", bench::comparison_page, comparison);
    write_form(invocation, "--csv", bench::comparison_csv, comparison);
    if (invocation.json()) {
        Json json = bench::comparison_json(comparison);
        for (const auto& [key, value] : more) {
            json.set(key, value);
        }
        console.print_json(json);
    }
    const bool passes = comparison.passes(invocation.value("--require") == "identical");
    if (!passes && comparison.passes(false)) {
        console.note(fmt::format("`--require identical` is not met, because strict mode {}",
                                 comparison.modes.contains(bench::Mode::strict) ? "is only close"
                                                                                : "was not run"));
    }
    return passes ? exit_done : exit_no;
}

Command bench_compare_command() {
    std::vector<Option> options = comparison_options();
    options.push_back(only_option());
    options.push_back({.name = "FILE",
                       .help = "two or more reports of `lockstep bench`",
                       .takes = Option::Takes::many,
                       .required = true});
    return {.name = "compare",
            .summary = "Say whether machines computed the same, and why not",
            .details = compare_details,
            .options = options,
            .run = run_compare};
}

} // namespace lockstep::cli
