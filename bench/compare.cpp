#include "bench/compare.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/causes.hpp"
#include "bench/suite.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <set>
#include <span>

namespace lockstep::bench {
namespace {

struct Gap {
    Distance distance;
    std::uint64_t unequal = 0;
    std::uint64_t outside = 0;
    bool finite = true; ///< whether they agree on which values are NaN or infinite
};

/// How far two results may lie apart. Each may be as far from the true value as its tolerance, so
/// the two add up. Only TF32 gives one run a wider tolerance than another; otherwise the narrower
/// counts for both, so that no report vouches for itself.
struct Allowance {
    bool differs_in_tf32 = false;

    static Allowance between(const ModeRun& a, const ModeRun& b, const std::string& kind) {
        // TF32 does not widen the tolerances that a script states.
        return {kind != "script" && uses_tf32(a, kind) != uses_tf32(b, kind)};
    }
    double operator()(double a, double b) const {
        return differs_in_tf32 ? a + b : 2 * std::min(a, b);
    }
};

Gap gap_between(const WorkloadResult& a, const WorkloadResult& b, const Allowance& allowance) {
    Gap gap{.distance = {.size = element_count(a.shape)}, .finite = a.non_finite == b.non_finite};
    double largest_value = 0;
    double largest_difference = 0;
    const std::uint64_t size = gap.distance.size;
    const auto indices = sample_indices(size, std::min(a.values.size(), b.values.size()));
    for (std::size_t n = 0; n < indices.size(); ++n) {
        // Where a result keeps every value they are in order, and otherwise in that of the sample.
        const std::size_t i = a.values.size() == size ? indices[n] : n;
        const std::size_t j = b.values.size() == size ? indices[n] : n;
        const double x = a.values[i];
        const double y = b.values[j];
        ++gap.distance.compared;
        if (!std::isfinite(x) || !std::isfinite(y)) {
            gap.finite = gap.finite && (x == y || (std::isnan(x) && std::isnan(y)));
            continue;
        }
        gap.unequal += x == y ? 0 : 1;
        gap.outside += std::abs(x - y) <= allowance(a.tolerances[i], b.tolerances[j]) ? 0 : 1;
        gap.distance.ulp = std::max(gap.distance.ulp, ulp_distance(x, y, a.type));
        largest_value = std::max({largest_value, std::abs(x), std::abs(y)});
        largest_difference = std::max(largest_difference, std::abs(x - y));
    }
    gap.distance.relative = largest_difference == 0 ? 0 : largest_difference / largest_value;
    return gap;
}

std::string why_different(const WorkloadResult& baseline, const WorkloadResult& result,
                          const Gap& gap, const Allowance& allowance) {
    if (!gap.finite) {
        return "is NaN or infinite in other places";
    }
    if (gap.outside > 0) {
        return fmt::format("is beyond the tolerance in {} of {} compared values", gap.outside,
                           gap.distance.compared);
    }
    const double allowed = allowance(baseline.norm_tolerance, result.norm_tolerance);
    if (allowed == 0 && baseline.sha256 != result.sha256) {
        return "has other bits, though it involves no rounding";
    }
    if (baseline.norm != result.norm && !(std::abs(baseline.norm - result.norm) <= allowed)) {
        return fmt::format("has the norm {:.7g}, not {:.7g}", result.norm, baseline.norm);
    }
    return baseline.sha256 == result.sha256 && gap.unequal > 0
               ? "has the same hash but other values, so a report was edited"
               : "";
}

WorkloadFinding judge(const WorkloadResult& baseline, const WorkloadResult& result,
                      const Allowance& allowance) {
    WorkloadFinding finding{.verdict = Verdict::different, .reason = result.fault()};
    if (baseline.type != result.type || baseline.shape != result.shape) {
        finding.reason = fmt::format("is {} {}, not {} {}", to_string(result.type), result.shape,
                                     to_string(baseline.type), baseline.shape);
        return finding;
    }
    const Gap gap = gap_between(baseline, result, allowance);
    if (finding.reason.empty()) {
        finding.reason = why_different(baseline, result, gap, allowance);
    }
    if (finding.reason.empty() && baseline.sha256 == result.sha256) {
        return {};
    }
    finding.verdict = finding.reason.empty() ? Verdict::close : Verdict::different;
    finding.distance = gap.distance;
    const auto step = std::ranges::mismatch(result.steps, baseline.steps, {}, &TrainingStep::sha256,
                                            &TrainingStep::sha256)
                          .in1;
    if (step != result.steps.end()) {
        finding.first_step = static_cast<std::size_t>(step - result.steps.begin()) + 1;
    }
    return finding;
}

/// Why a report of the built-in suite cannot have a workload, or "".
std::string_view reason_to_lack(const Report& report, const std::string& name) {
    const std::span<const Workload> edition = suite_edition(report.suite_digest);
    const Workload* workload = find_workload(name);
    if (edition.empty() || workload == nullptr) {
        return "";
    }
    if (std::ranges::count(edition, name, &Workload::name) == 0) {
        return "ran an earlier suite";
    }
    return workload->kind == "numpy" && report.any_run().fact("numpy").empty() ? "has no NumPy"
                                                                               : "";
}

WorkloadComparison compare_workload(const std::vector<NamedReport>& reports, Mode mode,
                                    const std::string& name, std::size_t preferred) {
    WorkloadComparison comparison{.name = name};
    const WorkloadResult* baseline = nullptr;
    for (std::size_t i = 0; i < reports.size(); ++i) {
        const WorkloadResult* result = reports[i].report.find(mode, name);
        if (result != nullptr && result->fault().empty() &&
            (baseline == nullptr || i == preferred)) {
            baseline = result;
            comparison.baseline = i;
        }
    }
    for (const NamedReport& named : reports) {
        const WorkloadResult* result = named.report.find(mode, name);
        WorkloadFinding finding{.verdict = Verdict::different};
        if (result == nullptr && !reason_to_lack(named.report, name).empty()) {
            finding = {.is_left_out = true};
        } else if (result == nullptr) {
            finding.reason =
                named.report.run(mode) == nullptr ? "was not run in this mode" : "is missing";
        } else if (!comparison.baseline || !result->failure.empty()) {
            finding.reason = result->fault();
        } else {
            finding = judge(*baseline, *result,
                            Allowance::between(*reports[*comparison.baseline].report.run(mode),
                                               *named.report.run(mode), baseline->kind));
            if (finding.verdict != Verdict::identical) {
                finding.causes = find_causes(reports[*comparison.baseline], named, mode, name);
            }
        }
        comparison.verdict = std::max(comparison.verdict, finding.verdict);
        comparison.findings.push_back(std::move(finding));
    }
    return comparison;
}

std::size_t most_typical(const std::vector<NamedReport>& reports, Mode mode,
                         const std::vector<std::string>& names) {
    std::vector<std::size_t> agreements(reports.size());
    for (const std::string& name : names) {
        std::map<Sha256, std::vector<std::size_t>> groups;
        for (std::size_t i = 0; i < reports.size(); ++i) {
            if (const WorkloadResult* result = reports[i].report.find(mode, name);
                result != nullptr && result->fault().empty()) {
                groups[result->sha256].push_back(i);
            }
        }
        for (const auto& [hash, members] : groups) {
            for (const std::size_t i : members) {
                agreements[i] += members.size();
            }
        }
    }
    return static_cast<std::size_t>(std::ranges::max_element(agreements) - agreements.begin());
}

/// In the order in which they first appear.
std::vector<std::string> workload_names(const std::vector<NamedReport>& reports) {
    std::vector<std::string> names;
    for (const NamedReport& named : reports) {
        for (const auto& [mode, run] : named.report.runs) {
            for (const WorkloadResult& result : run.results) {
                add_once(names, result.name);
            }
        }
    }
    return names;
}

std::vector<std::string> suite_mismatches(const std::vector<NamedReport>& reports) {
    const auto describe = [](const NamedReport& named) {
        return fmt::format("`{}` ran `{}` (digest {}, lockstep {})", named.name, named.report.suite,
                           named.report.suite_digest.hex().substr(0, 8),
                           named.report.lockstep_version);
    };
    std::vector<std::string> mismatches;
    for (const NamedReport& named : reports) {
        const Sha256& first = reports[0].report.suite_digest;
        const Sha256& own = named.report.suite_digest;
        if (own != first && (suite_edition(own).empty() || suite_edition(first).empty())) {
            mismatches.push_back(fmt::format("the suites differ: {}, but {}", describe(reports[0]),
                                             describe(named)));
        }
    }
    return mismatches;
}

/// Removes the workloads that only one report can have, unless its result is wrong. Says what each
/// report is not compared on, and why.
std::vector<std::string> keep_shared(std::vector<std::string>& names,
                                     const std::vector<NamedReport>& reports) {
    const auto is_unshared = [&reports](const std::string& name) {
        std::size_t holders = 0;
        for (const NamedReport& named : reports) {
            holders += reason_to_lack(named.report, name).empty() ? 1 : 0;
            for (const Mode mode : all_modes) {
                if (const WorkloadResult* result = named.report.find(mode, name);
                    result != nullptr && !result->fault().empty()) {
                    return false;
                }
            }
        }
        return holders < 2;
    };
    std::vector<std::string> told;
    for (const NamedReport& named : reports) {
        std::map<std::pair<std::string_view, bool>, std::size_t> counts;
        for (const std::string& name : names) {
            if (const std::string_view reason = reason_to_lack(named.report, name);
                !reason.empty()) {
                ++counts[{reason, is_unshared(name)}];
            }
        }
        for (const auto& [kind, count] : counts) {
            told.push_back(
                fmt::format("{} {}, because `{}` {}",
                            kind.second ? "the comparison leaves out" : "only the others count in",
                            count_of(count, "workload"), named.name, kind.first));
        }
    }
    std::erase_if(names, is_unshared);
    return told;
}

/// Whether they come from one run and say the same, whatever they are called.
bool is_copy(const Report& one, const Report& other) {
    if (one.id.empty() || one.id != other.id) {
        return false;
    }
    Report renamed = one;
    renamed.label = other.label;
    return render_report(renamed) == render_report(other);
}

} // namespace

std::string_view to_string(Verdict verdict) {
    constexpr std::array names{"identical", "close", "different"};
    return names.at(static_cast<std::size_t>(verdict));
}

std::size_t ModeComparison::count(Verdict wanted) const {
    return static_cast<std::size_t>(
        std::ranges::count(workloads, wanted, &WorkloadComparison::verdict));
}

Verdict ModeComparison::verdict_of(std::size_t report) const {
    Verdict worst = Verdict::identical;
    for (const WorkloadComparison& workload : workloads) {
        worst = std::max(worst, workload.findings[report].verdict);
    }
    return worst;
}

std::vector<NumericCause> ModeComparison::causes_of(std::size_t report) const {
    std::vector<NumericCause> causes;
    for (const WorkloadComparison& workload : workloads) {
        for (const NumericCause& cause : workload.findings[report].causes) {
            // A generator depends on fewer of the kernels than the other workloads do.
            const auto same = std::ranges::find_if(causes, [&cause](const NumericCause& known) {
                return known == cause ||
                       (known.factor == cause.factor && cause.factor == "cpu-kernels");
            });
            if (same == causes.end()) {
                causes.push_back(cause);
            } else if (cause.detail.size() > same->detail.size()) {
                *same = cause;
            }
        }
    }
    return causes;
}

void reject_repeated_reports(const std::vector<NamedReport>& reports) {
    for (auto later = reports.begin(); later != reports.end(); ++later) {
        for (auto earlier = reports.begin(); earlier != later; ++earlier) {
            std::error_code ignored;
            if (std::filesystem::equivalent(earlier->name, later->name, ignored) ||
                is_copy(earlier->report, later->report)) {
                throw Error(
                    ErrorCode::usage,
                    earlier->name == later->name ? fmt::format("`{}` is given twice", later->name)
                                                 : fmt::format("`{}` and `{}` are the same report",
                                                               earlier->name, later->name),
                    {"a run always agrees with itself, so that would prove nothing"},
                    "name each report once; `lockstep bench --out FILE` makes one on each machine");
            }
        }
    }
}

std::vector<std::string> distinct_names(const std::vector<std::string>& labels,
                                        const std::vector<std::string>& files) {
    std::vector<std::vector<std::string>> choices;
    std::map<std::string, int> uses;
    for (std::size_t i = 0; i < files.size(); ++i) {
        choices.push_back({labels[i], std::filesystem::path(files[i]).stem(), files[i]});
        for (const std::string& choice : std::set(choices.back().begin(), choices.back().end())) {
            ++uses[choice];
        }
    }
    std::vector<std::string> names;
    for (std::size_t i = 0; i < files.size(); ++i) {
        const auto unique = std::ranges::find_if(choices[i], [&uses](const std::string& name) {
            return !name.empty() && uses[name] == 1;
        });
        names.push_back(unique != choices[i].end() ? *unique
                                                   : fmt::format("{} ({})", choices[i][1], i + 1));
    }
    return names;
}

void name_reports(std::vector<NamedReport>& reports) {
    const auto label_of = [](const NamedReport& each) {
        return each.report.label.empty() ? each.report.any_run().fact("host") : each.report.label;
    };
    const std::vector<std::string> names =
        distinct_names(transformed(reports, label_of), transformed(reports, &NamedReport::name));
    for (std::size_t i = 0; i < reports.size(); ++i) {
        reports[i].name = names[i];
    }
}

bool ReportComparison::passes(bool require_identical) const {
    const auto strict = modes.find(Mode::strict);
    const auto varies = [](const NamedReport& each) {
        return each.report.script_varies(Mode::strict);
    };
    if (require_identical &&
        (strict == modes.end() || strict->second.verdict != Verdict::identical ||
         std::ranges::any_of(reports, varies))) {
        return false;
    }
    return std::ranges::none_of(
        modes, [](const auto& mode) { return mode.second.verdict == Verdict::different; });
}

ReportComparison compare_reports(std::vector<NamedReport> reports,
                                 const std::vector<std::string>& only) {
    std::vector<std::string> names = workload_names(reports);
    check_selection(names, only);
    std::erase_if(names, [&only](const std::string& name) { return !is_selected(name, only); });
    ReportComparison comparison{.mismatches = suite_mismatches(reports),
                                .left_out = keep_shared(names, reports)};
    if (names.empty()) {
        throw Error(ErrorCode::usage, "the reports share none of these workloads",
                    comparison.left_out, "select others, or make the reports again");
    }
    // These come last, so that a workload has the same place in both modes.
    const auto strict_only = std::ranges::stable_partition(names, [&](const std::string& name) {
        const Workload* workload = find_workload(name);
        return reports[0].report.suite != "built-in" || workload == nullptr ||
               !workload->is_strict_only();
    });
    const std::vector<std::string> native_names(names.begin(), strict_only.begin());
    for (const Mode mode : all_modes) {
        const std::vector<std::string>& wanted = mode == Mode::strict ? names : native_names;
        if (wanted.empty() || std::ranges::none_of(reports, [mode](const NamedReport& named) {
                return named.report.runs.contains(mode);
            })) {
            continue;
        }
        ModeComparison& compared = comparison.modes[mode];
        compared.verdict = comparison.mismatches.empty() ? Verdict::identical : Verdict::different;
        compared.baseline = most_typical(reports, mode, wanted);
        for (const std::string& name : wanted) {
            compared.workloads.push_back(compare_workload(reports, mode, name, compared.baseline));
            compared.verdict = std::max(compared.verdict, compared.workloads.back().verdict);
        }
    }
    comparison.reports = std::move(reports);
    return comparison;
}

} // namespace lockstep::bench
