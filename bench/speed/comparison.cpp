#include "bench/speed/comparison.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/presentation.hpp"
#include "bench/suite.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::speed {
namespace {

struct Entry {
    const NamedReport* named;
    Point point;
};

/// Every point, by workload and then by report.
std::vector<Entry> entries_of(const Comparison& comparison) {
    std::vector<Entry> entries;
    for (const std::string& workload : comparison.workloads) {
        for (const NamedReport& named : comparison.reports) {
            for (const Point& point : named.report.curve(workload)) {
                entries.push_back({&named, point});
            }
        }
    }
    return entries;
}

std::vector<std::string> cautions_for(const std::vector<NamedReport>& reports) {
    std::vector<std::string> cautions;
    std::map<std::string, const NamedReport*> first_with;
    for (const NamedReport& named : reports) {
        const Report& report = named.report;
        if (report.script.empty()) {
            continue;
        }
        const NamedReport& first = *first_with.emplace(report.script, &named).first->second;
        const bool edited = first.report.script_digest != report.script_digest;
        if (edited || first.report.arguments != report.arguments) {
            cautions.push_back(fmt::format(
                "{} and {} did not do the same work: {} {} differ.", first.name, named.name,
                edited ? "their copies of" : "their arguments for", report.script));
        }
    }
    return cautions;
}

std::string csv_number(std::optional<double> number) {
    return number ? fmt::format("{:.6g}", *number) : "";
}

} // namespace

Comparison compare(std::vector<NamedReport> reports, const std::vector<std::string>& only) {
    Comparison comparison;
    for (const NamedReport& named : reports) {
        for (const std::string& workload : named.report.workloads()) {
            add_once(comparison.workloads, workload);
        }
    }
    bench::check_selection(comparison.workloads, only);
    const auto is_left_out = [&only](const std::string& name) {
        return !bench::is_selected(name, only);
    };
    std::erase_if(comparison.workloads, is_left_out);
    for (NamedReport& named : reports) {
        std::erase_if(named.report.points,
                      [&](const Point& point) { return is_left_out(point.workload); });
        if (!named.report.points.empty()) {
            comparison.reports.push_back(std::move(named));
        }
    }
    for (const NamedReport& named : comparison.reports) {
        comparison.findings.push_back(findings_of(named.report, comparison.reports));
    }
    comparison.cautions = cautions_for(comparison.reports);
    return comparison;
}

std::vector<std::vector<std::string>> table_of(const Comparison& comparison) {
    std::vector<std::vector<std::string>> rows{{"Workload", "Machine", "Threads", "Precision",
                                                "Time", "Speed-up", "Efficiency", "GFLOP/s"}};
    const bool has_gpu = !std::ranges::all_of(
        comparison.reports, [](const NamedReport& named) { return named.report.is_by_threads(); });
    for (const auto& [named, point] : entries_of(comparison)) {
        const auto rate = point.gflops();
        rows.push_back({point.workload, comparison.reports.size() > 1 ? named->name : "",
                        std::to_string(point.threads), has_gpu ? point.precision : "",
                        bench::format_seconds(point.seconds), figure(point.speedup),
                        point.efficiency ? fmt::format("{:.0f}%", 100 * *point.efficiency) : "",
                        rate ? figure(*rate) : ""});
    }
    for (std::size_t column = rows[0].size(); column-- > 0;) {
        if (std::all_of(rows.begin() + 1, rows.end(),
                        [column](const auto& row) { return row[column].empty(); })) {
            for (std::vector<std::string>& row : rows) {
                row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
            }
        }
    }
    return rows;
}

std::vector<std::pair<std::string, std::string>>
paragraphs_of(const std::vector<Finding>& findings) {
    std::vector<std::pair<std::string, std::string>> paragraphs;
    for (const Finding& finding : findings) {
        if (paragraphs.empty() || paragraphs.back().first != finding.workload) {
            paragraphs.emplace_back(finding.workload, finding.text);
        } else {
            paragraphs.back().second += ' ' + finding.text;
        }
    }
    return paragraphs;
}

Json comparison_json(const Comparison& comparison) {
    Json::Array points;
    for (const auto& [named, point] : entries_of(comparison)) {
        points.push_back(point_json(point).set("report", named->name));
    }
    Json::Array reports;
    for (std::size_t i = 0; const auto& [name, report] : comparison.reports) {
        Json json = Json::Object{{"name", name}};
        const Json whole = report_json(report);
        for (const char* key : {"target", "mode", "script", "facts", "cpus", "memory"}) {
            json.set(key, whole[key]);
        }
        json.set("findings", transformed(comparison.findings[i++], [](const Finding& each) -> Json {
                     return Json::Object{{"factor", each.factor},
                                         {"workload", text_or_null(each.workload)},
                                         {"text", each.text}};
                 }));
        reports.push_back(std::move(json));
    }
    return Json::Object{{"speed", points}, {"reports", reports}, {"cautions", comparison.cautions}};
}

std::string comparison_csv(const Comparison& comparison) {
    std::string text =
        "workload,report,hardware,precision,threads,seconds,speedup,efficiency,gflops,"
        "runs,fastest_seconds,slowest_seconds,busy_cpus,other_cpus,"
        "memory_bytes_per_second\r\n";
    for (const auto& [named, point] : entries_of(comparison)) {
        std::vector<std::string> cells = transformed(
            std::array{point.workload, named->name, named->report.hardware(), point.precision},
            bench::csv_text);
        const std::array<std::optional<double>, 11> numbers{static_cast<double>(point.threads),
                                                            point.seconds,
                                                            point.speedup,
                                                            point.efficiency,
                                                            point.gflops(),
                                                            static_cast<double>(point.runs),
                                                            point.fastest,
                                                            point.slowest,
                                                            point.busy_cpus,
                                                            point.other_cpus,
                                                            named->report.bandwidth(point.threads)};
        append_all(cells, transformed(numbers, csv_number));
        text += join(cells, ",") + "\r\n";
    }
    return text;
}

} // namespace lockstep::speed
