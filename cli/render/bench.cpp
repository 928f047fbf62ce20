#include "cli/render/bench.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/causes.hpp"
#include "bench/presentation.hpp"
#include "bench/script_findings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using bench::Mode;
using bench::Verdict;

std::vector<std::string> row_of(const bench::Report& report, const std::string& name, bool timed) {
    std::vector<std::string> row{name};
    double used = 0;
    for (const auto& [mode, run] : report.runs) {
        const bench::WorkloadResult* result = run.find(name);
        const bool ran = result != nullptr && result->failure.empty();
        row.push_back(ran ? result->sha256.hex().substr(0, 8) : "-");
        row.back() += ran && result->repeatable == false ? " varies" : "";
        if (timed) {
            row.push_back(ran && result->timing ? bench::format_seconds(result->timing->median)
                                                : "-");
        }
        if (timed && result != nullptr) {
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
    for (const bench::WorkloadResult& result : report.any_run().results) {
        rows.push_back(row_of(report, result.name, timed));
    }
    console.print_table(rows);
    if (timed) {
        console.print(
            "\nError is the distance from a more precise result. The bound is the most that "
            "rounding\ncan cause, so anything up to 100% of it is right.");
    }
    if (timed && report.was_busy()) {
        console.warning("other programs kept the machine busy, so the times say little",
                        "the hashes are not affected; for times, use an idle node");
    } else if (const auto cost = strict_cost(report)) {
        console.print(fmt::format(
            "\nStrict mode takes {:.2f} times as long as native mode (geometric mean{}).", *cost,
            report.quick ? " of single runs" : ""));
    }
}

std::vector<std::string> faults_in(const bench::ModeRun& run, std::string_view lead = {}) {
    std::vector<std::string> faults;
    for (const bench::WorkloadResult& result : run.results) {
        if (const std::string fault = result.fault(); !fault.empty()) {
            faults.push_back(fmt::format("{}`{}` {}", lead, result.name, fault));
        }
    }
    return faults;
}

/// Gives whether there were no faults.
bool report_faults(Console& console, const bench::ModeRun& run,
                   const std::vector<std::string>& faults) {
    if (!faults.empty()) {
        console.error(Error(
            ErrorCode::process, hardware_of(run) + " did not compute what it should", faults,
            "`lockstep verify` checks the installed files; if they are intact, try another node"));
    }
    return faults.empty();
}

Console::Style style_of(Verdict verdict) {
    constexpr std::array styles{Console::Style::green, Console::Style::yellow, Console::Style::red};
    return styles.at(static_cast<std::size_t>(verdict));
}

void print_reports(Console& console, const bench::ReportComparison& comparison) {
    std::vector<std::vector<std::string>> rows{{"Report", "Computed on", "torch", "BLAS"}};
    for (const auto& [name, report] : comparison.reports) {
        const bench::ModeRun& run = report.any_run();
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
        if (const bench::WorkloadFinding& finding = workload.findings[report]; finding.distance) {
            console.print(fmt::format("    {:{}}  {:9}  {}", workload.name, width,
                                      to_string(finding.verdict), bench::measures(finding)));
        }
    }
    for (const std::string& fault : bench::faults_of(mode, report)) {
        console.print("    " + fault, Console::Style::red);
    }
    for (const bench::NumericCause& cause : mode.causes_of(report)) {
        console.print(fmt::format("    {}: {}", bench::factor_title(cause.factor), cause.detail),
                      Console::Style::cyan);
    }
}

void print_script_finding(Console& console, const bench::ScriptFinding& finding) {
    console.print("\n" + finding.summary, Console::Style::bold);
    for (const std::string& cause : finding.causes) {
        console.print("  " + cause);
    }
    for (const std::string_view hint : split(finding.hint, '\n')) {
        if (!hint.empty()) {
            console.print(fmt::format("  {}", hint), Console::Style::cyan);
        }
    }
}

bool has_distances(const bench::ReportComparison& comparison) {
    return std::ranges::any_of(comparison.modes, [](const auto& mode) {
        return std::ranges::any_of(mode.second.workloads, [](const auto& workload) {
            return std::ranges::any_of(workload.findings, [](const auto& finding) {
                return finding.distance && finding.distance->ulp > 0;
            });
        });
    });
}

void print_comparison(Console& console, const bench::ReportComparison& comparison) {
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
    if (has_distances(comparison)) {
        console.print(
            "\nULP counts the steps between two results, from one number that their type can "
            "hold to the\nnext. Thousands are normal near zero. `relative` is the largest "
            "difference over the largest value.");
    }
    for (const std::string& left_out : comparison.left_out) {
        console.note(left_out);
    }
    for (const bench::ScriptFinding& finding : script_findings(comparison)) {
        print_script_finding(console, finding);
    }
    if (const std::string next = bench::advice(comparison); !next.empty()) {
        console.note(next);
    }
}

/// Why `--require identical` is not met, though nothing is `different`.
std::string_view strict_shortfall(const bench::ReportComparison& comparison) {
    const bench::ModeComparison* strict = find_in(comparison.modes, Mode::strict);
    if (strict == nullptr) {
        return "was not run";
    }
    return strict->verdict == Verdict::identical ? "differs from run to run" : "is only close";
}

} // namespace

void write_form(Invocation& invocation, const std::string& file,
                const std::function<std::string()>& render) {
    if (!file.empty()) {
        if (!invocation.dry_run) {
            write_file_atomically(file, render());
        }
        invocation.console.status(
            fmt::format("{} `{}`", invocation.dry_run ? "Would write" : "Wrote", file));
    }
}

std::string hardware_of(const bench::ModeRun& run) {
    const std::string name = run.fact(run.fact("device") == "cpu" ? "cpu" : "accelerator");
    return fmt::format("torch {} on the device `{}`{}", run.fact("torch"), run.fact("device"),
                       name.empty() ? "" : " (" + name + ")");
}

int show_report(Invocation& invocation, const bench::Report& report) {
    Console& console = invocation.console;
    if (!console.json) {
        print_report(console, report, report.suite == "built-in");
    }
    for (bench::ScriptFinding finding : script_findings(report)) {
        finding.causes.insert(finding.causes.begin(), finding.summary);
        console.warning(join(finding.causes, "\n"), finding.hint);
    }
    std::vector<std::string> faults;
    for (const auto& [mode, run] : report.runs) {
        append_all(faults, faults_in(run, fmt::format("in {} mode, ", to_string(mode))));
    }
    return report_faults(console, report.any_run(), faults) ? exit_done : exit_no;
}

Json show_check(Console& console, const bench::ModeRun& run) {
    const std::vector<std::string> faults = faults_in(run);
    if (report_faults(console, run, faults)) {
        console.status(fmt::format("Checked {}: {} gave the right results", hardware_of(run),
                                   count_of(run.results.size(), "workload")));
    }
    return Json::Object{{"passed", faults.empty()},
                        {"faults", faults},
                        {"facts", Json::Object(run.facts.begin(), run.facts.end())}};
}

int show_comparison(Invocation& invocation, const bench::ReportComparison& comparison,
                    const VerdictOptions& options, const Json::Object& more) {
    Console& console = invocation.console;
    if (!console.json) {
        print_comparison(console, comparison);
    }
    write_form(invocation, options.html, [&] { return comparison_page(comparison); });
    write_form(invocation, options.csv, [&] { return comparison_csv(comparison); });
    if (console.json) {
        Json json = bench::comparison_json(comparison);
        for (const auto& [key, value] : more) {
            json.set(key, value);
        }
        console.print_json(json);
    }
    const bool passes = comparison.passes(options.require == "identical");
    if (!passes && comparison.passes(false)) {
        console.note(fmt::format("`--require identical` is not met, because strict mode {}",
                                 strict_shortfall(comparison)));
    }
    return passes ? exit_done : exit_no;
}

} // namespace lockstep::cli
