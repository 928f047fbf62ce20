#include "bench/report.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fmt/format.h>
#include <limits>
#include <set>

namespace lockstep::bench {
namespace {

constexpr const char* format_name = "lockstep-bench";

/// JSON has no number for these.
Json number(double value) {
    if (std::isfinite(value)) {
        return value;
    }
    if (std::isnan(value)) {
        return "nan";
    }
    return value > 0 ? "inf" : "-inf";
}

Json numbers(const std::vector<double>& values, NumberType type) {
    Json::Array array;
    for (const double value : values) {
        array.push_back(number(to_decimal(value, type)));
    }
    return array;
}

Json to_json(const WorkloadResult& result) {
    Json json = Json::Object{{"name", result.name}, {"kind", result.kind}};
    if (!result.failure.empty()) {
        return json.set("failure", result.failure);
    }
    json.set("dtype", to_string(result.type))
        .set("shape", Json::Array(result.shape.begin(), result.shape.end()))
        .set("sha256", result.sha256.hex())
        .set("non_finite", result.non_finite)
        .set("norm", number(result.norm))
        .set("norm_tolerance", number(result.norm_tolerance));
    if (const auto& accuracy = result.accuracy) {
        json.set("reference", Json::Object{{"largest_error", number(accuracy->largest_error)},
                                           {"tolerance_used", number(accuracy->tolerance_used)},
                                           {"outside", accuracy->outside}});
    }
    if (const auto& timing = result.timing) {
        json.set("repeatable", result.repeatable)
            .set("operations", result.operations)
            .set("seconds", Json::Object{{"runs", timing->runs},
                                         {"median", timing->median},
                                         {"fastest", timing->fastest},
                                         {"spread", timing->spread}});
    }
    Json::Array steps;
    for (const TrainingStep& step : result.steps) {
        steps.emplace_back(Json::Object{{"sha256", step.sha256.hex()},
                                        {"loss", number(to_decimal(step.loss, result.type))}});
    }
    if (!steps.empty()) {
        json.set("steps", steps);
    }
    return json.set("values", numbers(result.values, result.type))
        .set("tolerances", numbers(result.tolerances, NumberType::float64));
}

Json to_json(const ModeRun& run) {
    Json::Array workloads;
    for (const WorkloadResult& result : run.results) {
        workloads.push_back(to_json(result));
    }
    return Json::Object{{"facts", Json::Object(run.facts.begin(), run.facts.end())},
                        {"variables", Json::Object(run.variables.begin(), run.variables.end())},
                        {"libraries", run.libraries},
                        {"torch_config", run.torch_config},
                        {"workloads", std::move(workloads)}};
}

/// Indents down to the workloads, each of which takes one line.
void lay_out(const Json& json, int depth, std::string& out) {
    const std::string line = "\n" + std::string(static_cast<std::size_t>(depth) * 2, ' ');
    const char* separator = "";
    if (depth < 4 && json.is_object() && !json.as_object().empty()) {
        out += '{';
        for (const auto& [name, member] : json.as_object()) {
            out +=
                fmt::format("{}{}  {}: ", std::exchange(separator, ","), line, Json(name).dump());
            lay_out(member, depth + 1, out);
        }
        out += line + '}';
    } else if (depth == 3 && json.is_array() && !json.as_array().empty()) {
        out += '[';
        for (const Json& element : json.as_array()) {
            out += fmt::format("{}{}  {}", std::exchange(separator, ","), line,
                               element.dump(Json::Layout::compact));
        }
        out += line + ']';
    } else {
        out += json.dump(Json::Layout::compact);
    }
}

void require(bool condition, const std::string& problem) {
    if (!condition) {
        throw Error(ErrorCode::invalid_input, problem);
    }
}

double read_number(const Json& json) {
    constexpr double unbounded = std::numeric_limits<double>::infinity();
    if (json == Json("nan")) {
        return std::nan("");
    }
    if (json == Json("inf") || json == Json("-inf")) {
        return json == Json("inf") ? unbounded : -unbounded;
    }
    return json.as_number();
}

std::uint64_t read_count(const Json& json) {
    require(json.as_integer() >= 0, "a count is negative");
    return static_cast<std::uint64_t>(json.as_integer());
}

std::vector<double> read_numbers(const Json& json, NumberType type) {
    std::vector<double> values;
    for (const Json& value : json.as_array()) {
        values.push_back(from_decimal(read_number(value), type));
    }
    return values;
}

std::vector<std::string> read_strings(const Json& json) {
    std::vector<std::string> strings;
    for (const Json& each : json.as_array()) {
        strings.push_back(each.as_string());
    }
    return strings;
}

Facts read_pairs(const Json& json) {
    Facts pairs;
    for (const auto& [name, value] : json.as_object()) {
        pairs[name] = value.as_string();
    }
    return pairs;
}

void read_measurements(const Json& json, WorkloadResult& result) {
    if (const Json& reference = json["reference"]; !reference.is_null()) {
        result.accuracy = {read_number(reference.at("largest_error")),
                           read_number(reference.at("tolerance_used")),
                           read_count(reference.at("outside"))};
    }
    if (const Json& seconds = json["seconds"]; !seconds.is_null()) {
        result.timing = {read_count(seconds.at("runs")), seconds.at("median").as_number(),
                         seconds.at("fastest").as_number(), seconds.at("spread").as_number()};
        require(result.timing->median > 0, "its time is not positive");
        result.repeatable = json.at("repeatable").as_bool();
        result.operations = json.at("operations").as_number();
    }
    if (const Json& steps = json["steps"]; !steps.is_null()) {
        for (const Json& step : steps.as_array()) {
            result.steps.push_back({Sha256::parse(step.at("sha256").as_string()),
                                    from_decimal(read_number(step.at("loss")), result.type)});
        }
    }
}

WorkloadResult read_result(const Json& json) {
    WorkloadResult result{.name = json.at("name").as_string(), .kind = json.at("kind").as_string()};
    if (!json["failure"].is_null()) {
        result.failure = json["failure"].as_string();
        require(!result.failure.empty(), "its failure is empty");
        return result;
    }
    result.type = parse_number_type(json.at("dtype").as_string());
    for (const Json& length : json.at("shape").as_array()) {
        result.shape.push_back(read_count(length));
    }
    result.sha256 = Sha256::parse(json.at("sha256").as_string());
    result.non_finite = read_count(json.at("non_finite"));
    result.norm = read_number(json.at("norm"));
    result.norm_tolerance = read_number(json.at("norm_tolerance"));
    result.values = read_numbers(json.at("values"), result.type);
    result.tolerances = read_numbers(json.at("tolerances"), NumberType::float64);
    const std::uint64_t size = element_count(result.shape);
    require(result.values.size() <= size && result.values.empty() == (size == 0) &&
                result.values.size() == result.tolerances.size(),
            "its shape, values and tolerances do not fit together");
    read_measurements(json, result);
    return result;
}

ModeRun read_run(const Json& json) {
    ModeRun run{.facts = read_pairs(json.at("facts")),
                .variables = read_pairs(json.at("variables")),
                .libraries = read_strings(json.at("libraries")),
                .torch_config = json.at("torch_config").as_string()};
    std::set<std::string> names;
    for (const Json& workload : json.at("workloads").as_array()) {
        const std::string& name = workload.at("name").as_string();
        try {
            require(names.insert(name).second, "it is there twice");
            run.results.push_back(read_result(workload));
        } catch (const Error& error) {
            throw error.within(fmt::format("the workload `{}` is damaged", name));
        }
    }
    return run;
}

Report read_report(const Json& json) {
    const Json& suite = json.at("suite");
    const Json& environment = json.at("environment");
    Report report{.label = json.at("label").as_string(),
                  .lockstep_version = json.at("lockstep").as_string(),
                  .created = Timestamp::parse(json.at("created").as_string()),
                  .suite = suite.at("name").as_string(),
                  .suite_digest = Sha256::parse(suite.at("digest").as_string()),
                  .only = read_strings(suite.at("only")),
                  .quick = suite.at("quick").as_bool(),
                  .runner = json.at("runner").as_string(),
                  .launcher = read_strings(json.at("launcher")),
                  .target = environment.at("target").as_string(),
                  .lock_digest = Sha256::parse(environment.at("lock_digest").as_string()),
                  .environment_digest = Sha256::parse(environment.at("digest").as_string()),
                  .damaged_files = read_count(environment.at("damaged_files"))};
    if (const Json& edited = environment["edited"]; !edited.is_null()) {
        report.edited = read_strings(edited);
    }
    bool has_results = false;
    for (const Mode mode : all_modes) {
        if (const Json& run = json.at("modes")[to_string(mode)]; !run.is_null()) {
            report.runs[mode] = read_run(run);
            has_results = has_results || !report.runs[mode].results.empty();
        }
    }
    require(has_results, "it holds no results");
    return report;
}

} // namespace

std::string_view to_string(Mode mode) {
    return mode == Mode::strict ? "strict" : "native";
}

std::string WorkloadResult::fault() const {
    if (!failure.empty()) {
        return "did not run: " + failure;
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
    const auto found = std::ranges::find(results, name, &WorkloadResult::name);
    return found == results.end() ? nullptr : &*found;
}

const ModeRun* Report::run(Mode mode) const {
    const auto found = runs.find(mode);
    return found == runs.end() ? nullptr : &found->second;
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
    Json modes;
    for (const auto& [mode, run] : report.runs) {
        modes.set(to_string(mode), to_json(run));
    }
    const Json json = Json::Object{
        {"format", format_name},
        {"version", report_version},
        {"lockstep", report.lockstep_version},
        {"created", report.created.str()},
        {"label", report.label},
        {"runner", report.runner},
        {"launcher", report.launcher},
        {"suite", Json::Object{{"name", report.suite},
                               {"digest", report.suite_digest.hex()},
                               {"only", report.only},
                               {"quick", report.quick}}},
        {"environment", Json::Object{{"target", report.target},
                                     {"lock_digest", report.lock_digest.hex()},
                                     {"digest", report.environment_digest.hex()},
                                     {"damaged_files", report.damaged_files},
                                     {"edited", report.edited}}},
        {"modes", std::move(modes)},
    };
    std::string text;
    lay_out(json, 0, text);
    return text + '\n';
}

Report parse_report(std::string_view text, const std::string& file) {
    try {
        const Json json = Json::parse(decode_unchecked(text));
        require(json["format"] == Json(format_name), "it was not written by `lockstep bench`");
        if (const std::int64_t version = json.at("version").as_integer();
            version > report_version) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("it has version {}, and this lockstep reads up to version {}",
                                    version, report_version),
                        {}, "compare it with a newer lockstep");
        }
        return read_report(json);
    } catch (const Error& error) {
        const Error wider = error.within(fmt::format("cannot read the report `{}`", file));
        throw error.code() == ErrorCode::unsupported
            ? wider
            : wider.with_code(ErrorCode::invalid_input)
                  .with_hint("copy it again, or make a new one with `lockstep bench --out FILE`");
    }
}

} // namespace lockstep::bench
