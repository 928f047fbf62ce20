#include "bench/presentation.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/script_findings.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

Json causes_json(const std::vector<NumericCause>& causes) {
    return transformed(causes, [](const NumericCause& cause) -> Json {
        return Json::Object{{"factor", cause.factor}, {"detail", cause.detail}};
    });
}

Json finding_json(const WorkloadFinding& finding, const std::string& report) {
    Json json = Json::Object{{"report", report}, {"verdict", to_string(finding.verdict)}};
    if (!finding.reason.empty()) {
        json.set("reason", finding.reason);
    }
    if (const auto& distance = finding.distance) {
        json.set("ulp", std::min<std::uint64_t>(distance->ulp, INT64_MAX))
            .set("relative_error", distance->relative)
            .set("compared", distance->compared)
            .set("size", distance->size);
    }
    if (finding.first_step) {
        json.set("first_step", finding.first_step);
    }
    return json.set("causes", causes_json(finding.causes));
}

Json mode_json(const ModeComparison& mode, const std::vector<NamedReport>& reports) {
    Json::Array workloads;
    for (const WorkloadComparison& workload : mode.workloads) {
        Json::Array findings;
        for (std::size_t i = 0; i < reports.size(); ++i) {
            if (!workload.findings[i].is_left_out) {
                findings.push_back(finding_json(workload.findings[i], reports[i].name));
            }
        }
        workloads.emplace_back(Json::Object{
            {"name", workload.name},
            {"verdict", to_string(workload.verdict)},
            {"baseline", workload.baseline ? Json(reports[*workload.baseline].name) : Json()},
            {"findings", std::move(findings)}});
    }
    Json::Array verdicts;
    for (std::size_t i = 0; i < reports.size(); ++i) {
        verdicts.emplace_back(Json::Object{{"name", reports[i].name},
                                           {"verdict", to_string(mode.verdict_of(i))},
                                           {"causes", causes_json(mode.causes_of(i))}});
    }
    return Json::Object{{"verdict", to_string(mode.verdict)},
                        {"baseline", reports[mode.baseline].name},
                        {"reports", std::move(verdicts)},
                        {"workloads", std::move(workloads)}};
}

std::string csv_measurements(const WorkloadFinding& finding, const WorkloadResult* result) {
    const auto cell = [](const auto& holder, auto member) {
        return holder ? fmt::format("{}", (*holder).*member) : "";
    };
    const std::vector<std::string> factors = transformed(finding.causes, &NumericCause::factor);
    const WorkloadResult absent{.failure = "absent"};
    const WorkloadResult& shown = result != nullptr ? *result : absent;
    return join(
        {cell(finding.distance, &Distance::ulp), cell(finding.distance, &Distance::relative),
         finding.first_step ? std::to_string(*finding.first_step) : "", csv_text(finding.reason),
         join(factors, " "), shown.failure.empty() ? shown.sha256.hex() : "",
         cell(shown.accuracy, &Accuracy::largest_error),
         cell(shown.accuracy, &Accuracy::tolerance_used), cell(shown.timing, &Timing::median),
         cell(shown.timing, &Timing::spread)},
        ",");
}

} // namespace

std::string csv_text(std::string_view text) {
    const bool formula =
        !text.empty() && std::string_view("=+-@\t\n").find(text[0]) != std::string_view::npos;
    const std::string safe = (formula ? "'" : "") + printable(text);
    return safe.find_first_of("\",\n") == std::string::npos
               ? safe
               : '"' + replace_all(safe, "\"", "\"\"") + '"';
}

Json comparison_json(const ReportComparison& comparison) {
    Json json;
    for (const Mode mode : all_modes) {
        const ModeComparison* found = find_in(comparison.modes, mode);
        json.set(to_string(mode),
                 found != nullptr ? mode_json(*found, comparison.reports) : Json());
    }
    Json::Array reports;
    for (const auto& [name, report] : comparison.reports) {
        const Facts& facts = report.any_run().facts;
        reports.emplace_back(Json::Object{{"name", name},
                                          {"target", report.target},
                                          {"facts", Json::Object(facts.begin(), facts.end())},
                                          {"strict_cost", strict_cost(report)}});
    }
    const Json::Array divergences = divergences_json(comparison);
    return json.set("reports", std::move(reports))
        .set("mismatches", comparison.mismatches)
        .set("left_out", comparison.left_out)
        .set("divergence", divergences.empty() ? Json() : divergences.front())
        .set("divergences", divergences);
}

std::string comparison_csv(const ReportComparison& comparison) {
    std::string text =
        "mode,workload,report,baseline,verdict,ulp,relative_error,first_step,reason,"
        "causes,sha256,reference_error,tolerance_used,median_seconds,spread_seconds\r\n";
    for (const auto& [mode, compared] : comparison.modes) {
        for (const WorkloadComparison& workload : compared.workloads) {
            const std::string baseline =
                workload.baseline ? comparison.reports[*workload.baseline].name : "";
            for (std::size_t i = 0; i < comparison.reports.size(); ++i) {
                const auto& [name, report] = comparison.reports[i];
                const WorkloadFinding& finding = workload.findings[i];
                if (finding.is_left_out) {
                    continue;
                }
                text +=
                    fmt::format("{},{},{},{},{},{}\r\n", to_string(mode), csv_text(workload.name),
                                csv_text(name), csv_text(baseline), to_string(finding.verdict),
                                csv_measurements(finding, report.find(mode, workload.name)));
            }
        }
    }
    return text;
}

std::string tally(const ModeComparison& mode) {
    std::vector<std::string> parts;
    for (const Verdict verdict : {Verdict::identical, Verdict::close, Verdict::different}) {
        if (mode.count(verdict) > 0) {
            parts.push_back(fmt::format("{} {}", mode.count(verdict), to_string(verdict)));
        }
    }
    return list_in_words(parts);
}

std::string measures(const WorkloadFinding& finding) {
    std::vector<std::string> parts;
    if (const auto& distance = finding.distance) {
        parts.push_back(
            distance->ulp == 0
                ? fmt::format("not in the {} values kept", distance->compared)
                : fmt::format("{} ULP, relative {:.1e}", distance->ulp, distance->relative));
    }
    if (finding.first_step) {
        parts.push_back(fmt::format("from step {}", *finding.first_step));
    }
    return join(parts, ", ");
}

std::vector<std::string> faults_of(const ModeComparison& mode, std::size_t report) {
    std::map<std::string, std::vector<std::string>> by_reason;
    for (const WorkloadComparison& workload : mode.workloads) {
        if (const std::string& reason = workload.findings[report].reason; !reason.empty()) {
            by_reason[reason].push_back(fmt::format("`{}`", workload.name));
        }
    }
    std::vector<std::string> faults;
    for (const auto& [reason, names] : by_reason) {
        const bool all = names.size() > 1 && names.size() == mode.workloads.size();
        faults.push_back(fmt::format("{}{} {}", names.size() > 1 ? "each of " : "",
                                     all ? "the workloads" : list_in_words(names), reason));
    }
    return faults;
}

std::string advice(const ReportComparison& comparison) {
    if (!comparison.mismatches.empty()) {
        return "run the same script, or the same version of lockstep, on every machine";
    }
    if (!comparison.passes(false) || comparison.modes.size() < all_modes.size()) {
        return "";
    }
    const ModeComparison& strict = comparison.modes.at(Mode::strict);
    if (strict.verdict == Verdict::identical) {
        return comparison.modes.at(Mode::native).verdict == Verdict::identical
                   ? ""
                   : "to run your own programs as in strict mode, set `numerics = \"strict\"` in "
                     "the "
                     "manifest";
    }
    const ModeRun& first = *comparison.reports[0].report.run(Mode::strict);
    const bool alike = std::ranges::all_of(comparison.reports, [&first](const NamedReport& named) {
        const ModeRun& run = *named.report.run(Mode::strict);
        return run.fact("build_sha256") == first.fact("build_sha256") &&
               run.fact("blas") == first.fact("blas") &&
               run.fact("accelerator") == first.fact("accelerator");
    });
    for (std::size_t i = 0; alike && i < comparison.reports.size(); ++i) {
        if (std::ranges::count(strict.causes_of(i), "libm", &NumericCause::factor) > 0) {
            return "to give every machine one libm, set `numerics = \"strict\"` in the manifest "
                   "and "
                   "run `lockstep lock --upgrade-package libm`";
        }
    }
    return alike ? ""
                 : "`close` is the best to expect here: the same bits need one build of torch on "
                   "one kind of device";
}

std::string format_seconds(double seconds) {
    if (seconds >= 0.9995) {
        return fmt::format("{:.2f} s", seconds);
    }
    return seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", seconds * 1e3)
                                : fmt::format("{:.3g} µs", seconds * 1e6);
}

} // namespace lockstep::bench
