#include "bench/script_findings.hpp"

#include "base/document/json_mapping.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/script/divergence.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::bench {
namespace {

struct RandomSource {
    std::string_view name; ///< as in ScriptRecord::unseeded
    std::string_view title;
    std::string_view remedy;
};

constexpr auto random_sources = std::to_array<RandomSource>({
    {"torch", "torch's generator", "`torch.manual_seed(0)`"},
    {"random", "Python's `random`", "`random.seed(0)`"},
    {"numpy", "NumPy's generator", "`numpy.random.seed(0)`"},
    {"default_rng", "a generator from `default_rng`", "`numpy.random.default_rng(0)`"},
});

std::vector<const WorkloadResult*> varying_results(const ModeRun& run) {
    std::vector<const WorkloadResult*> varying;
    for (const WorkloadResult& result : run.results) {
        if (result.repeatable == false) {
            varying.push_back(&result);
        }
    }
    return varying;
}

/// Gives whether one of them is the likely cause.
bool blame_generators(const ScriptRecord& record, ScriptFinding& finding) {
    std::vector<std::string> titles;
    std::vector<std::string> remedies;
    for (const RandomSource& source : random_sources) {
        if (contains(record.unseeded, source.name)) {
            titles.emplace_back(source.title);
            remedies.emplace_back(source.remedy);
        }
    }
    if (!titles.empty()) {
        finding.causes.push_back(
            fmt::format("it draws from {} without a fixed seed", list_in_words(titles)));
        finding.hint = fmt::format("write {} at the script's start", list_in_words(remedies));
    }
    return !titles.empty();
}

void name_likely_cause(const ModeRun& run, ScriptFinding& finding) {
    const ScriptRecord& record = run.script;
    const auto& divergence = record.divergence;
    if (blame_generators(record, finding)) {
        return;
    }
    if (divergence && divergence->same_inputs && divergence->only_in == 0) {
        finding.hint = divergence->place.is_random
                           ? "seed its generator with a fixed number, before that line runs"
                           : "set `numerics = \"strict\"` in the manifest, or call "
                             "`torch.use_deterministic_algorithms(True)`";
    } else if (contains(record.unseeded, "hash-order")) {
        finding.causes.emplace_back("probably the order of a `set` of strings, which Python "
                                    "changes with each start");
        finding.hint =
            "use `sorted(...)` on the set, or set `numerics = \"strict\"` in the manifest";
    } else {
        finding.hint = "look for the time, a generator without a seed, a race between threads, a "
                       "`torch.empty` that is never filled, or a file that an earlier run left";
    }
}

ScriptFinding self_difference(const std::string& subject, Mode mode, const ModeRun& run) {
    const std::vector<const WorkloadResult*> varying = varying_results(run);
    const std::vector<std::string> names = transformed(varying, &WorkloadResult::name);
    const std::string difference =
        names.empty() ? "leave results of other names"
                      : "give other bits for " + list_first_in_words(each_in_backticks(names), 3);
    ScriptFinding finding{fmt::format("{} differs from itself: two runs in {} mode {}", subject,
                                      to_string(mode), difference)};
    if (const auto& divergence = run.script.divergence) {
        finding.causes = {"the runs part at " + describe_place(divergence->place),
                          explain_divergence(*divergence, "one run", "one run")};
    } else if (run.script.trace) {
        finding.causes = {"no traced operator differs between the runs"};
    }
    name_likely_cause(run, finding);
    if (!varying.empty() && varying.size() < run.results.size() &&
        std::ranges::all_of(varying, [](const auto* each) { return each->shape.empty(); })) {
        finding.hint += "\nto leave out a number such as a time, name the others in "
                        "`results = {\"name\": tensor, ...}`";
    } else if (!run.script.trace) {
        finding.hint += "\n`--trace` names the first operator that differs";
    }
    return finding;
}

std::vector<ScriptFinding> own_findings(const Report& report, const std::string& subject) {
    // What holds in strict mode mostly holds in native mode too, and is told once.
    std::optional<ScriptFinding> varies;
    std::optional<ScriptFinding> changed;
    std::optional<ScriptFinding> cut;
    for (const auto& [mode, run] : report.runs) {
        if (!varies && report.script_varies(mode)) {
            varies = self_difference(subject, mode, run);
        }
        if (!changed && run.script.is_changed_by_trace) {
            changed = {fmt::format("{} computes other bits while it is traced", subject),
                       {"torch takes another path through a few functions then, and "
                        "`torch.empty` gives zeros"},
                       "the report's results are those of an untraced run, but the trace may "
                       "name another operator than the one behind them"};
        }
        if (const auto& trace = run.script.trace; !cut && trace && trace->left_out > 0) {
            cut = {fmt::format("the trace of {} reached its bound, and holds only the first {} of "
                               "{} operators",
                               subject, trace->calls.size(), trace->calls.size() + trace->left_out),
                   {},
                   "a later difference has no operator named; for that, trace fewer steps, or "
                   "start from a checkpoint"};
        }
    }
    std::vector<ScriptFinding> findings;
    for (const auto* each : {&varies, &changed, &cut}) {
        if (*each) {
            findings.push_back(**each);
        }
    }
    return findings;
}

/// One report against the baseline of one mode, where both have a trace.
struct TracedPair {
    Mode mode;
    const NamedReport* baseline;
    const NamedReport* report;
    bool results_differ;
    std::optional<Divergence> divergence;
};

const Trace* trace_in(const NamedReport& named, Mode mode) {
    const ModeRun* run = named.report.run(mode);
    return run != nullptr && run->script.trace ? &*run->script.trace : nullptr;
}

std::vector<TracedPair> traced_pairs(const ReportComparison& comparison) {
    const std::vector<NamedReport>& reports = comparison.reports;
    std::vector<TracedPair> pairs;
    for (const auto& [mode, compared] : comparison.modes) {
        std::size_t baseline = compared.baseline;
        for (std::size_t i = 0; i < reports.size(); ++i) {
            const Trace* trace = trace_in(reports[i], mode);
            if (trace_in(reports[baseline], mode) == nullptr) {
                baseline = i;
            } else if (trace != nullptr && i != baseline) {
                const bool differ = compared.verdict_of(i) != Verdict::identical ||
                                    compared.verdict_of(baseline) != Verdict::identical;
                const bool is_one_script =
                    reports[baseline].report.suite_digest == reports[i].report.suite_digest;
                pairs.push_back({mode, &reports[baseline], &reports[i], differ,
                                 first_divergence({*trace_in(reports[baseline], mode), *trace,
                                                   is_one_script, differ})});
            }
        }
    }
    return pairs;
}

ScriptFinding pair_finding(const TracedPair& pair) {
    const std::string first = fmt::format("`{}`", pair.baseline->name);
    const std::string second = fmt::format("`{}`", pair.report->name);
    const std::string between =
        fmt::format("between {} and {} in {} mode", first, second, to_string(pair.mode));
    if (!pair.divergence) {
        const bool is_cut = trace_in(*pair.baseline, pair.mode)->left_out > 0 ||
                            trace_in(*pair.report, pair.mode)->left_out > 0;
        return {"no traced operator differs " + between,
                {is_cut ? "the results part after the trace's end, or outside torch"
                        : "the results part outside torch's operators: in Python, in NumPy, or "
                          "in another thread or process"}};
    }
    ScriptFinding finding{fmt::format("the first operator that differs {} is {}", between,
                                      describe_place(pair.divergence->place)),
                          {explain_divergence(*pair.divergence, first, second)}};
    if (!pair.results_differ) {
        finding.hint = "the difference does not reach the results that were compared";
    }
    return finding;
}

} // namespace

std::vector<ScriptFinding> script_findings(const Report& report) {
    return own_findings(report, fmt::format("`{}`", report.suite));
}

std::vector<ScriptFinding> script_findings(const ReportComparison& comparison) {
    std::vector<ScriptFinding> findings;
    std::vector<std::string> untraced;
    for (const auto& [name, report] : comparison.reports) {
        append_all(findings, own_findings(report, fmt::format("`{}` on `{}`", report.suite, name)));
        if (report.suite != "built-in" && !report.any_run().script.trace) {
            untraced.push_back(name);
        }
    }
    for (const TracedPair& pair : traced_pairs(comparison)) {
        if (pair.divergence || pair.results_differ) {
            findings.push_back(pair_finding(pair));
        }
    }
    const bool agree = std::ranges::all_of(comparison.modes, [](const auto& mode) {
        return mode.second.verdict == Verdict::identical;
    });
    if (findings.empty() && !agree && !untraced.empty()) {
        findings.push_back({"no operator can be named without a trace",
                            {},
                            fmt::format("run `lockstep bench --script FILE --trace` for {}",
                                        list_first_in_words(each_in_backticks(untraced), 3))});
    }
    return findings;
}

Json::Array divergences_json(const ReportComparison& comparison) {
    Json::Array divergences;
    for (const TracedPair& pair : traced_pairs(comparison)) {
        if (pair.divergence) {
            const Json start = Json::Object{{"mode", to_string(pair.mode)},
                                            {"baseline", pair.baseline->name},
                                            {"report", pair.report->name}};
            divergences.push_back(JsonMapping::write(*pair.divergence, map_divergence, start));
        }
    }
    return divergences;
}

} // namespace lockstep::bench
