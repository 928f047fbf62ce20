#include "bench/report.hpp"

#include "base/document/json_mapping.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/report_file.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fmt/format.h>
#include <set>

namespace lockstep::bench {
namespace {

constexpr ReportFormat stored_format{"lockstep-bench", report_version, "bench"};

/// JSON has no number that is not finite, so those are text.
Json number_json(double value) {
    if (std::isfinite(value)) {
        return value;
    }
    if (std::isnan(value)) {
        return "nan";
    }
    return value > 0 ? "inf" : "-inf";
}

double read_number(const Json& json) {
    const bool is_word = json == Json("nan") || json == Json("inf") || json == Json("-inf");
    return is_word ? std::strtod(json.as_string().c_str(), nullptr) : json.as_number();
}

auto number_mapper(NumberType type = NumberType::float64) {
    return [type](JsonMapping& json, double& value) {
        const auto read = [type](const Json& each) {
            return from_decimal(read_number(each), type);
        };
        json.convert(value, read, number_json(to_decimal(value, type)));
    };
}

void map_count(JsonMapping& json, std::uint64_t& count) {
    json.convert(count, &Json::as_integer, count);
    json.check(count <= INT64_MAX, "a count is negative");
}

void map_number_type(JsonMapping& json, NumberType& type) {
    const auto read = [](const Json& name) { return parse_number_type(name.as_string()); };
    json.convert(type, read, to_string(type));
}

void map_accuracy(JsonMapping& json, Accuracy& accuracy) {
    json.required("largest_error", accuracy.largest_error, number_mapper());
    json.required("tolerance_used", accuracy.tolerance_used, number_mapper());
    json.required("outside", accuracy.outside, map_count);
}

void map_timing(JsonMapping& json, Timing& timing) {
    json.required("runs", timing.runs, map_count);
    json.required("median", timing.median);
    json.required("fastest", timing.fastest);
    json.required("spread", timing.spread);
    json.check(timing.median > 0, "its time is not positive");
}

/// Covers all that says how far a result may be from the truth, and how far it was. It shows a
/// change by hand or by another program, and is no signature.
Sha256 tolerances_digest(const WorkloadResult& result) {
    Json::Array numbers = transformed(result.tolerances, number_json);
    numbers.push_back(number_json(result.norm_tolerance));
    if (result.accuracy) {
        numbers.push_back(number_json(result.accuracy->tolerance_used));
        numbers.emplace_back(result.accuracy->outside);
    }
    return Sha256::of(Json(std::move(numbers)).dump(Json::Layout::compact));
}

/// All but its name.
void map_result(JsonMapping& json, WorkloadResult& result) {
    json.required("kind", result.kind);
    if (json.has("failure", !result.failure.empty())) {
        json.required("failure", result.failure);
        json.check(!result.failure.empty(), "its failure is empty");
        return;
    }
    json.required("dtype", result.type, map_number_type);
    json.required("shape", result.shape, map_count);
    json.required("sha256", result.sha256);
    json.required("non_finite", result.non_finite, map_count);
    json.required("norm", result.norm, number_mapper());
    json.required("norm_tolerance", result.norm_tolerance, number_mapper());
    json.optional("reference", result.accuracy, map_accuracy);
    json.optional("repeatable", result.repeatable);
    if (json.has("seconds", result.timing.has_value())) {
        json.required("operations", result.operations);
        json.required("seconds", result.timing, map_timing);
    }
    json.optional("steps", result.steps, [&result](JsonMapping& each, TrainingStep& step) {
        each.required("sha256", step.sha256);
        each.required("loss", step.loss, number_mapper(result.type));
    });
    json.required("values", result.values, number_mapper(result.type));
    json.required("tolerances", result.tolerances, number_mapper());
    const std::uint64_t size = element_count(result.shape);
    json.check(result.values.size() <= size && result.values.empty() == (size == 0) &&
                   result.values.size() == result.tolerances.size(),
               "its shape, values and tolerances do not fit together");
    if (json.has("tolerances_sha256", true)) {
        const Sha256 actual = tolerances_digest(result);
        Sha256 stated = actual;
        json.required("tolerances_sha256", stated);
        result.has_edited_tolerances = stated != actual;
    }
}

void map_run(JsonMapping& json, ModeRun& run) {
    json.required("facts", run.facts);
    json.required("variables", run.variables);
    json.required("libraries", run.libraries);
    json.required("torch_config", run.torch_config);
    std::set<std::string> names;
    json.required("workloads", run.results, [&names](JsonMapping& each, WorkloadResult& result) {
        each.required("name", result.name);
        try {
            each.check(names.insert(result.name).second, "it is there twice");
            map_result(each, result);
        } catch (const Error& error) {
            throw error.within(fmt::format("the workload `{}` is damaged", result.name));
        }
    });
    map_script_record(json, run.script);
}

void map_modes(JsonMapping& json, std::map<Mode, ModeRun>& runs) {
    bool has_results = false;
    for (const Mode mode : all_modes) {
        if (json.has(to_string(mode), runs.contains(mode))) {
            json.required(to_string(mode), runs[mode], map_run);
            has_results = has_results || !runs[mode].results.empty();
        }
    }
    json.check(has_results, "it holds no results");
}

void map_suite(JsonMapping& json, Report& report) {
    json.required("name", report.suite);
    json.required("digest", report.suite_digest);
    json.required("only", report.only);
    json.required("quick", report.quick);
}

void map_environment(JsonMapping& json, Report& report) {
    json.required("target", report.target);
    json.required("lock_digest", report.lock_digest);
    json.required("digest", report.environment_digest);
    json.required("damaged_files", report.damaged_files, map_count);
    if (json.has("edited", true)) {
        json.required("edited", report.edited);
    }
}

void map_report(JsonMapping& json, Report& report) {
    json.required("lockstep", report.lockstep_version);
    json.required("created", report.created);
    json.optional("id", report.id);
    json.required("label", report.label);
    json.required("runner", report.runner);
    json.required("launcher", report.launcher);
    json.required("suite", report, map_suite);
    json.required("environment", report, map_environment);
    json.required("modes", report.runs, map_modes);
}

} // namespace

std::string_view to_string(Mode mode) {
    return mode == Mode::strict ? "strict" : "native";
}

std::string WorkloadResult::fault() const {
    if (!failure.empty()) {
        return "did not run: " + failure;
    }
    if (has_edited_tolerances) {
        return "has tolerances that were edited after its run";
    }
    if (!accuracy) {
        return "";
    }
    const std::uint64_t size = element_count(shape);
    if (non_finite > 0) {
        return fmt::format("is NaN or infinite in {} of {} values", non_finite, size);
    }
    if (accuracy->outside > 0 || !(accuracy->tolerance_used <= 1)) {
        return fmt::format("misses the float64 reference in {} of {} values, by up to {:.3g}",
                           accuracy->outside, size, accuracy->largest_error);
    }
    return "";
}

const WorkloadResult* ModeRun::find(std::string_view name) const {
    return first_where(results, [name](const auto& each) { return each.name == name; });
}

const ModeRun* Report::run(Mode mode) const {
    return find_in(runs, mode);
}

const WorkloadResult* Report::find(Mode mode, std::string_view workload) const {
    const ModeRun* found = run(mode);
    return found == nullptr ? nullptr : found->find(workload);
}

bool Report::was_busy() const {
    return std::ranges::any_of(runs, [](const auto& each) {
        return std::strtod(each.second.fact("load").c_str(), nullptr) > 0.9;
    });
}

bool Report::script_varies(Mode mode) const {
    const ModeRun* found = run(mode);
    const auto varies = [](const WorkloadResult& each) {
        return each.kind == "script" && each.repeatable == false;
    };
    return found != nullptr &&
           (found->script.has_other_results || std::ranges::any_of(found->results, varies));
}

std::optional<double> strict_cost(const Report& report, std::string_view workload) {
    if (report.runs.size() < all_modes.size()) {
        return std::nullopt;
    }
    double logarithms = 0;
    int count = 0;
    for (const WorkloadResult& strict : report.run(Mode::strict)->results) {
        const WorkloadResult* native = report.find(Mode::native, strict.name);
        if ((workload.empty() || workload == strict.name) && native != nullptr && strict.timing &&
            native->timing) {
            logarithms += std::log(strict.timing->median / native->timing->median);
            ++count;
        }
    }
    return count > 0 ? std::optional(std::exp(logarithms / count)) : std::nullopt;
}

std::string render_report(const Report& report) {
    // Indents down to the workloads, each of which takes one line.
    const auto spreads = [](const Json& value, int depth) {
        return value.is_object() ? depth < 4 : depth == 3;
    };
    return JsonMapping::write(report, map_report, stored_format.heading()).dump(spreads) + '\n';
}

Report parse_report(std::string_view text, const std::string& file) {
    Report report;
    stored_format.read(text, file, [&report](const Json& json) {
        report = JsonMapping::read<Report>(json, map_report);
    });
    return report;
}

} // namespace lockstep::bench
