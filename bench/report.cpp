#include "bench/report.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fmt/format.h>

namespace lockstep::bench {

std::string_view to_string(Mode mode) {
    return mode == Mode::strict ? "strict" : "native";
}

std::string Result::fault() const {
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

const Result* Run::find(std::string_view name) const {
    const auto found = std::ranges::find(results, name, &Result::name);
    return found == results.end() ? nullptr : &*found;
}

std::string Run::fact(std::string_view name) const {
    const auto found = facts.find(name);
    return found == facts.end() ? "" : found->second;
}

const Run* Report::run(Mode mode) const {
    const auto found = runs.find(mode);
    return found == runs.end() ? nullptr : &found->second;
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
    for (const Result& strict : report.run(Mode::strict)->results) {
        const Result* native = report.run(Mode::native)->find(strict.name);
        if ((workload.empty() || workload == strict.name) && native != nullptr && strict.timing &&
            native->timing) {
            logarithms += std::log(strict.timing->median / native->timing->median);
            ++count;
        }
    }
    return count > 0 ? std::optional(std::exp(logarithms / count)) : std::nullopt;
}

} // namespace lockstep::bench
