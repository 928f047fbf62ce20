#include "base/html.hpp"
#include "base/text.hpp"
#include "bench/causes.hpp"
#include "bench/presentation.hpp"
#include "bench/script_findings.hpp"
#include "bench/suite.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

using Rows = std::vector<std::vector<Html>>;

/// Puts `cell` at the end of a row, which starts with `heading` if it is new.
void add_cell(Rows& rows, std::size_t row, const Html& heading, Html cell) {
    if (row == rows.size()) {
        rows.push_back({heading});
    }
    rows[row].push_back(std::move(cell));
}

Html classed(std::string_view tag, const std::string& name, const Html& content) {
    return Html::element(tag, {{"class", name}}, content);
}

Html aside(std::string_view text) {
    return classed("p", "faint", Html::prose(text));
}

std::string sentence(std::string text) {
    if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') {
        text[0] = static_cast<char>(text[0] - 'a' + 'A');
    }
    return text + '.';
}

Tone tone_of(Verdict verdict) {
    constexpr std::array tones{Tone::good, Tone::fair, Tone::bad};
    return tones.at(static_cast<std::size_t>(verdict));
}

std::string title_of(Mode mode) {
    return mode == Mode::strict ? "Strict mode" : "Native mode";
}

Html verdicts(const ReportComparison& comparison) {
    constexpr std::array meanings{"Every machine gave the same bits.",
                                  "The machines differ, but by no more than rounding explains.",
                                  "Not every result is there and within its tolerance."};
    Html cards;
    for (const auto& [mode, compared] : comparison.modes) {
        const char* setting = mode == Mode::strict ? "Kernels and threads were pinned."
                                                   : "Each chose its own kernels and threads.";
        cards += html_card(fmt::format("{}: {}", title_of(mode), to_string(compared.verdict)),
                           fmt::format("{} {} Workloads: {}.",
                                       comparison.mismatches.empty()
                                           ? meanings.at(static_cast<std::size_t>(compared.verdict))
                                           : "The reports are of different suites.",
                                       setting, tally(compared)),
                           tone_of(compared.verdict));
    }
    Html html = classed("div", "cards", cards);
    for (const std::string& mismatch : comparison.mismatches) {
        html += Html::element("p", Html::prose(sentence(mismatch)));
    }
    for (const std::string& left_out : comparison.left_out) {
        html += aside(sentence(left_out));
    }
    const std::string next = advice(comparison);
    return next.empty() ? html : html + Html::element("p", Html::prose(sentence(next)));
}

Html script_section(const ReportComparison& comparison) {
    Html paragraphs;
    for (const ScriptFinding& finding : script_findings(comparison)) {
        Html text = Html::element("strong", Html::prose(sentence(finding.summary)));
        for (const std::string& cause : finding.causes) {
            text += Html::prose(' ' + sentence(cause));
        }
        for (const std::string_view hint : split(finding.hint, '\n')) {
            text += Html::prose(hint.empty() ? "" : ' ' + sentence(std::string(hint)));
        }
        paragraphs += Html::element("p", text);
    }
    return paragraphs.empty() ? Html() : html_section("Where the runs part", paragraphs);
}

Html causes(const ReportComparison& comparison) {
    Rows rows;
    for (const auto& [mode, compared] : comparison.modes) {
        for (std::size_t i = 0; i < comparison.reports.size(); ++i) {
            const std::string& name = comparison.reports[i].name;
            for (const std::string& fault : faults_of(compared, i)) {
                rows.push_back(
                    {to_string(mode), name, html_badge("Fault", Tone::bad), Html::prose(fault)});
            }
            for (const NumericCause& cause : compared.causes_of(i)) {
                rows.push_back({to_string(mode), name,
                                html_badge(factor_title(cause.factor), Tone::neutral),
                                Html::prose(cause.detail)});
            }
        }
    }
    return rows.empty() ? Html()
                        : html_section("What can cause the differences",
                                       html_table({"Mode", "Machine", "Cause", "Evidence"}, rows));
}

Html cell(const WorkloadComparison& workload, std::size_t report) {
    const WorkloadFinding& finding = workload.findings[report];
    if (finding.is_left_out) {
        return {};
    }
    if (workload.baseline == report) {
        return html_badge("baseline", Tone::neutral);
    }
    std::vector<std::string> notes;
    if (finding.distance && finding.distance->ulp > 0) {
        notes.push_back(fmt::format("{:.0e}", finding.distance->relative));
    }
    if (finding.first_step) {
        notes.push_back(fmt::format("step {}", *finding.first_step));
    }
    const Html shown = html_badge(to_string(finding.verdict), tone_of(finding.verdict)) + " " +
                       classed("small", "faint", join(notes, ", "));
    return Html::element(
        "span", {{"title", std::string(trim(finding.reason + " " + measures(finding)))}}, shown);
}

Html grid(const ReportComparison& comparison) {
    std::vector<Html> headings{"Workload"};
    Rows rows;
    for (const auto& [mode, compared] : comparison.modes) {
        for (std::size_t i = 0; i < comparison.reports.size(); ++i) {
            headings.push_back(classed("small", "line", to_string(mode)) +
                               comparison.reports[i].name);
            for (std::size_t row = 0; const WorkloadComparison& workload : compared.workloads) {
                add_cell(rows, row++, workload.name, cell(workload, i));
            }
        }
    }
    return html_section("Results",
                        aside("Identical results have the baseline's hash. Beside the others stand "
                              "the largest difference, relative to the largest value, and the "
                              "first step of training that diverges. Pointing at one shows it in "
                              "ULP: steps from one number that the type can hold to the next.") +
                            html_table(headings, rows));
}

struct ChartBar {
    std::string label;
    Mode mode;
    double rate;
    std::string value;
};

std::vector<ChartBar> bars_of(const ReportComparison& comparison, std::string_view workload) {
    std::vector<ChartBar> bars;
    for (const auto& [name, report] : comparison.reports) {
        std::string label = name;
        for (const auto& [mode, run] : report.runs) {
            if (const WorkloadResult* result = run.find(workload);
                result != nullptr && result->timing) {
                const double rate = 1 / result->timing->median;
                const double giga = result->operations * rate / 1e9;
                bars.push_back({std::exchange(label, ""), mode, rate,
                                giga > 0 ? fmt::format("{:.{}f} GFLOP/s", giga, giga < 10 ? 2 : 0)
                                         : fmt::format("{:.{}f} runs/s", rate, rate < 10 ? 2 : 0)});
            }
        }
    }
    return bars;
}

Html chart(const Workload& workload, const std::vector<ChartBar>& bars) {
    const double fastest = std::ranges::max(bars, {}, &ChartBar::rate).rate;
    Html rows;
    for (const ChartBar& bar : bars) {
        const Html drawn =
            Html::element("span",
                          {{"class", bar.mode == Mode::strict ? "bar" : "bar second"},
                           {"title", title_of(bar.mode)},
                           {"style", fmt::format("width:{:.1f}%", 100 * bar.rate / fastest)}},
                          "");
        rows += Html::element("span", bar.label) + Html::element("span", drawn) +
                classed("span", "value", bar.value);
    }
    return Html::element("div", Html::element("h3", Html(workload.name) + " " +
                                                        classed("small", "faint line",
                                                                Html::prose(workload.summary))) +
                                    classed("div", "chart", rows));
}

Html timing_cell(const WorkloadResult* result) {
    if (result == nullptr || !result->timing) {
        return {};
    }
    const Timing& timing = *result->timing;
    const std::string spread = fmt::format("{:.0f}%", 100 * timing.spread / timing.median);
    return Html(format_seconds(timing.median)) + " " +
           classed("small", "faint", timing.runs > 1 ? spread : "");
}

Html timings(const ReportComparison& comparison) {
    std::vector<Html> headings{"Workload"};
    const auto& workloads = comparison.modes.begin()->second.workloads;
    Rows rows;
    for (const auto& [name, report] : comparison.reports) {
        for (const auto& [mode, run] : report.runs) {
            headings.push_back(classed("small", "line", to_string(mode)) + name);
            for (std::size_t row = 0; const WorkloadComparison& workload : workloads) {
                add_cell(rows, row++, workload.name, timing_cell(run.find(workload.name)));
            }
        }
    }
    return Html::element(
        "details",
        Html::element("summary",
                      "Every workload's median time, and the spread between its quartiles") +
            html_table(headings, rows));
}

Html speed(const ReportComparison& comparison) {
    Html charts;
    const auto& compared = comparison.modes.begin()->second.workloads;
    for (const Workload& workload : suite()) {
        const bool substantial =
            workload.kind == "matmul" || workload.kind == "conv" || compared.size() <= 6;
        const std::vector<ChartBar> bars = bars_of(comparison, workload.name);
        if (substantial && !bars.empty() &&
            std::ranges::count(compared, workload.name, &WorkloadComparison::name) > 0) {
            charts += chart(workload, bars);
        }
    }
    if (charts.empty()) {
        return {};
    }
    std::vector<std::string> costs;
    std::vector<std::string> busy;
    bool quick = false;
    for (const auto& [name, report] : comparison.reports) {
        quick = quick || report.quick;
        if (report.was_busy()) {
            busy.push_back(name);
        } else if (const auto cost = strict_cost(report)) {
            costs.push_back(fmt::format("{:.2f}× on {}", *cost, name));
        }
    }
    Html legend = Html("Longer is faster: ") + classed("span", "bar key", "") + "strict " +
                  classed("span", "bar second key", "") + "native. ";
    if (!costs.empty()) {
        legend += fmt::format(
            "As a geometric mean, strict mode takes this much of native mode's time: {}. ",
            list_in_words(costs));
    }
    if (!busy.empty()) {
        legend += fmt::format("Other programs kept {} busy, so those times say little. ",
                              list_in_words(busy));
    }
    if (quick) {
        legend += Html::prose(
            "A report made with `--quick` times a single run, so its figures are rough.");
    }
    return html_section("Speed", classed("p", "faint", legend) + classed("div", "cards", charts) +
                                     timings(comparison));
}

/// A fact may differ between the modes of one report.
std::string fact_of(const Report& report, std::string_view name) {
    std::vector<std::string> parts;
    bool same = true;
    for (const auto& [mode, run] : report.runs) {
        same = same && run.fact(name) == report.any_run().fact(name);
        parts.push_back(fmt::format("{} ({})", run.fact(name).empty() ? "none" : run.fact(name),
                                    to_string(mode)));
    }
    return same ? report.any_run().fact(name) : join(parts, ", ");
}

std::vector<std::pair<std::string_view, std::string>> description_of(const Report& report) {
    std::vector<std::pair<std::string_view, std::string>> lines;
    for (const auto& [title, name] : std::initializer_list<std::pair<const char*, const char*>>{
             {"Host", "host"},
             {"System", "system"},
             {"Architecture", "architecture"},
             {"C library", "libc"},
             {"Locked libm", "libm"},
             {"CPU", "cpu"},
             {"Usable cores", "cores"},
             {"Threads", "threads"},
             {"Device", "device"},
             {"Accelerator", "accelerator"},
             {"Driver", "driver"},
             {"GPU libraries", "gpu_libraries"},
             {"TF32", "tf32"},
             {"torch", "build"},
             {"ATen kernels", "aten_kernels"},
             {"BLAS", "blas"},
             {"BLAS kernels", "blas_kernels"},
             {"oneDNN", "onednn"},
             {"NumPy", "numpy"},
             {"NumPy kernels", "numpy_kernels"},
             {"Hash order", "hash_order"},
             {"Host of Python's workloads", "python_host"},
             {"Modules", "modules"},
             {"From the site", "provided"}}) {
        lines.emplace_back(title, fact_of(report, name));
    }
    lines.insert(
        lines.end(),
        {{"Target", report.target},
         {"Lock digest", report.lock_digest.hex().substr(0, 16)},
         {"Environment digest", report.environment_digest.hex().substr(0, 16)},
         {"Open for editing", join(report.edited, ", ")},
         {"Changed files", report.damaged_files > 0 ? std::to_string(report.damaged_files) : ""},
         {"Runner", report.runner},
         {"Launcher", join(report.launcher, " ")},
         {"Measured", report.created.str()}});
    return lines;
}

Html machines(const ReportComparison& comparison) {
    std::vector<Html> headings{"Fact"};
    Rows rows;
    for (const auto& [name, report] : comparison.reports) {
        headings.emplace_back(name);
        for (std::size_t row = 0; const auto& [title, value] : description_of(report)) {
            add_cell(rows, row++, title, value);
        }
    }
    std::erase_if(rows, [](const std::vector<Html>& row) {
        return std::all_of(row.begin() + 1, row.end(),
                           [](const Html& each) { return each.empty(); });
    });
    return html_section("Machines", html_table(headings, rows));
}

} // namespace

std::string comparison_page(const ReportComparison& comparison) {
    const Report& first = comparison.reports.front().report;
    const std::string subtitle =
        fmt::format("{} of {} in {}, each checked by hash and by value",
                    count_of(comparison.modes.begin()->second.workloads.size(), "workload"),
                    first.suite == "built-in" ? "lockstep's suite" : first.suite,
                    count_of(comparison.reports.size(), "report"));
    return html_page("Does torch compute the same on every machine?", subtitle,
                     verdicts(comparison) + script_section(comparison) + causes(comparison) +
                         grid(comparison) + speed(comparison) + machines(comparison));
}

} // namespace lockstep::bench
