#include "bench/measure.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fmt/format.h>
#include <functional>
#include <limits>
#include <set>

namespace lockstep::bench {
namespace {

// These keep a report of two modes under 5 MB.
constexpr std::size_t values_per_workload = 1024;
constexpr std::size_t values_per_script = 48000;
constexpr std::size_t most_tensors = 1000;
constexpr std::size_t longest_text = 200;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Three digits that are no less than the value.
double rounded_up(double value) {
    return std::strtod(fmt::format("{:.2e}", value * 1.005).c_str(), nullptr);
}

/// Scales as it goes, so that no square overflows.
class Norm {
public:
    void add(double value) {
        const double size = std::abs(value);
        if (size > scale_) {
            sum_ = 1 + sum_ * (scale_ / size) * (scale_ / size);
            scale_ = size;
        } else if (size > 0) {
            sum_ += (size / scale_) * (size / scale_);
        }
    }
    double value() const { return scale_ * std::sqrt(sum_); }

private:
    double scale_ = 0;
    double sum_ = 0;
};

WorkloadResult fingerprint(const TensorView& output, std::size_t count,
                           const std::function<double(std::size_t)>& tolerance) {
    WorkloadResult result{
        .type = output.type, .shape = output.shape, .sha256 = Sha256::of(output.bytes)};
    Norm norm;
    Norm norm_tolerance;
    for (std::size_t i = 0, size = output.size(); i < size; ++i) {
        if (const double value = output[i]; std::isfinite(value)) {
            norm.add(value);
            norm_tolerance.add(tolerance(i));
        } else {
            ++result.non_finite;
        }
    }
    result.norm = norm.value();
    result.norm_tolerance = rounded_up(norm_tolerance.value());
    for (const std::uint64_t i : sample_indices(output.size(), count)) {
        result.values.push_back(output[i]);
        result.tolerances.push_back(std::isfinite(output[i]) ? rounded_up(tolerance(i)) : 0);
    }
    return result;
}

Accuracy accuracy_of(const TensorView& output, const TensorView& reference,
                     const TensorView& tolerance) {
    Accuracy accuracy;
    for (std::size_t i = 0, size = output.size(); i < size; ++i) {
        const double allowed = tolerance[i];
        double error = std::abs(output[i] - reference[i]);
        double share = error == 0 ? 0 : error / allowed;
        if (!std::isfinite(error) || !std::isfinite(allowed) || allowed < 0) {
            error = share = infinity;
        }
        accuracy.largest_error = std::max(accuracy.largest_error, error);
        accuracy.tolerance_used = std::max(accuracy.tolerance_used, share);
        accuracy.outside += share > 1 ? 1 : 0;
    }
    return accuracy;
}

Timing timing_of(std::vector<double> seconds) {
    std::ranges::sort(seconds);
    const auto quantile = [&seconds](double share) {
        const double place = share * static_cast<double>(seconds.size() - 1);
        return std::lerp(seconds[static_cast<std::size_t>(place)],
                         seconds[static_cast<std::size_t>(std::ceil(place))],
                         place - std::floor(place));
    };
    // A coarse clock can give 0, which no ratio could use.
    return {seconds.size(), std::max(quantile(0.5), 1e-9), seconds.front(),
            quantile(0.75) - quantile(0.25)};
}

std::vector<TrainingStep> steps_of(const TensorView& output) {
    std::vector<TrainingStep> steps;
    for (std::size_t step = 0; output.shape.size() == 2 && step < output.shape[0]; ++step) {
        const std::size_t row = output.shape[1] * size_of(output.type);
        steps.push_back(
            {Sha256::of(output.bytes.substr(step * row, row)), output[step * output.shape[1]]});
    }
    return steps;
}

std::string shortened(const std::string& text) {
    std::size_t end = std::min(text.size(), longest_text);
    while (end < text.size() && (text[end] & 0xc0) == 0x80) {
        --end;
    }
    return end == text.size() ? text
                              : text.substr(0, end) + "..." + Sha256::of(text).hex().substr(0, 8);
}

/// A script has no reference, so its tolerance is a rule: half of the type's digits, or one
/// rounding for a type of two bytes. A share of the median size covers elements that cancelled.
WorkloadResult measure_tensor(const TensorView& output, std::size_t count) {
    std::vector<double> sizes;
    for (const std::uint64_t i : sample_indices(output.size(), 4096)) {
        if (std::isnormal(output[i])) {
            sizes.push_back(std::abs(output[i]));
        }
    }
    std::ranges::sort(sizes);
    const std::map<NumberType, double> shares{{NumberType::float64, 0x1p-26},
                                              {NumberType::float32, 0x1p-12},
                                              {NumberType::float16, 0x1p-8},
                                              {NumberType::bfloat16, 0x1p-8},
                                              {NumberType::int64, 0}};
    const double share = shares.at(output.type);
    const double least = sizes.empty() ? 0 : std::min(share, 0x1p-12) * sizes[sizes.size() / 2];
    return fingerprint(output, count,
                       [&](std::size_t i) { return share * std::abs(output[i]) + least; });
}

/// The most values of one tensor such that all tensors together fit.
std::size_t values_per_tensor(std::vector<std::size_t> sizes) {
    std::ranges::sort(sizes);
    std::size_t room = values_per_script;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
        if (const std::size_t share = room / (sizes.size() - i); sizes[i] > share) {
            return share;
        }
        room -= sizes[i];
    }
    return values_per_script;
}

} // namespace

WorkloadResult measure_workload(const RawResult& raw, const Workload& workload) {
    WorkloadResult result;
    if (!raw.failure.empty()) {
        result.failure = shortened(raw.failure);
    } else if (!raw.output || !raw.repeat || !raw.reference || !raw.tolerance ||
               raw.seconds.empty()) {
        result.failure = "the runner left it out";
    } else if (raw.output->size() == 0 || raw.output->shape != raw.reference->shape ||
               raw.output->shape != raw.tolerance->shape) {
        result.failure = "its output has another shape than its reference";
    } else {
        const TensorView& tolerance = *raw.tolerance;
        result = fingerprint(*raw.output, values_per_workload,
                             [&](std::size_t i) { return tolerance[i]; });
        result.accuracy = accuracy_of(*raw.output, *raw.reference, tolerance);
        result.repeatable = raw.output->bytes == raw.repeat->bytes;
        result.timing = timing_of(raw.seconds);
        result.operations = workload.operations;
        if (workload.trains()) {
            result.steps = steps_of(*raw.output);
        }
    }
    result.name = workload.name;
    result.kind = workload.kind;
    return result;
}

std::vector<WorkloadResult> measure_tensors(const std::vector<RawResult>& raw) {
    if (raw.empty() || raw.size() > most_tensors) {
        throw Error(ErrorCode::invalid_input,
                    raw.empty() ? "the script leaves no tensor to fingerprint"
                                : fmt::format("the script leaves {} tensors, and a report holds {}",
                                              raw.size(), most_tensors),
                    {}, "at the script's top level, set `results = {\"name\": tensor, ...}`");
    }
    const std::size_t count = values_per_tensor(transformed(
        raw, [](const RawResult& each) { return each.output ? each.output->size() : 0; }));
    std::vector<WorkloadResult> results;
    std::set<std::string> names;
    for (const RawResult& each : raw) {
        results.push_back(each.output ? measure_tensor(*each.output, count)
                                      : WorkloadResult{.failure = "the runner left it out"});
        results.back().name = shortened(each.name);
        results.back().kind = "script";
        if (!names.insert(each.name).second) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("two of the script's tensors are called `{}`", each.name), {},
                        "rename one of them");
        }
    }
    return results;
}

} // namespace lockstep::bench
