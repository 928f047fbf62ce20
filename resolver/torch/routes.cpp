#include "resolver/torch/routes.hpp"

#include "base/lists.hpp"
#include "resolver/torch/family.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

/// What the manifest says of torch's version whatever the Python. An override replaces requests.
std::vector<pypi::Specifier> stated_clauses(const TargetSpec& spec) {
    const bool overridden = std::ranges::any_of(
        spec.policy.overrides, [](const auto& each) { return each.name == "torch"; });
    std::vector<pypi::Specifier> clauses;
    for (const auto* list :
         {overridden ? &spec.policy.overrides : &spec.requests.pypi, &spec.policy.constraints}) {
        for (const pypi::Requirement& requirement : *list) {
            if (requirement.name == "torch" && requirement.marker.empty()) {
                append_all(clauses, requirement.specifiers.clauses());
            }
        }
    }
    if (const Pin* pin = find_in(spec.policy.pypi_pins, "torch")) {
        clauses.push_back(pypi::SpecifierSet::parse("==" + pin->version).clauses().front());
    }
    return clauses;
}

bool is_variant(std::string_view local) {
    const auto numbered = [&](std::string_view kind) {
        return local.starts_with(kind) && leading_toolkit_version(local.substr(kind.size())) &&
               local.find_first_not_of("0123456789.", kind.size()) == std::string_view::npos;
    };
    return local == "cpu" || local == "xpu" || numbered("cu") || numbered("rocm");
}

} // namespace

Routes::Routes(const TargetSpec& spec)
    : spec_(spec), table_(spec.policy.torch_builds), clauses_(stated_clauses(spec)),
      backend_(spec.policy.torch_backend) {
    for (pypi::Specifier& clause : clauses_) {
        using Operator = pypi::Specifier::Operator;
        if (clause.op == Operator::arbitrary) {
            const auto version = pypi::Version::try_parse(clause.arbitrary_text);
            clause = version ? pypi::Specifier{.version = *version} : clause;
        }
        if (clause.op == Operator::equal) {
            if (backend_ == "auto" && is_variant(clause.version.local())) {
                backend_ = clause.version.local();
            }
            clause.version = clause.version.without_local();
        }
    }
    const std::vector<Level> series = landmarks();
    for (std::size_t first = 0, end = 0; first < series.size(); first = end) {
        const std::string& source = choice(series[first]).source;
        std::optional<Level> newest;
        for (; end < series.size() && choice(series[end]).source == source; ++end) {
            if (allows_any(series[end])) {
                newest = newest.value_or(series[end]);
                if (source.empty()) {
                    refused_.push_back(series[end]);
                }
            }
        }
        if (newest && !source.empty()) {
            open_.push_back({source, *newest,
                             end < series.size() ? std::optional(series[end]) : std::nullopt,
                             first > 0 ? std::optional(series[first - 1]) : std::nullopt});
        }
    }
}

const TorchChoice& Routes::choice(Level series) const {
    const auto [entry, added] = choices_.try_emplace(series);
    TorchChoice& made = entry->second;
    if (added) {
        made = choose_torch(table_, spec_.facts, series, backend_);
        if (made.source == torch_from_conda && spec_.interpreter == Interpreter::system) {
            const std::string why =
                made.demand + "; but `interpreter = \"system\"` rules out conda";
            made = {.reason = why, .demand = why};
        }
    }
    return made;
}

bool Routes::allows(const pypi::Version& version) const {
    return std::ranges::all_of(
        clauses_, [&](const pypi::Specifier& clause) { return clause.contains(version); });
}

/// A range that meets a series holds its first release, a late one, or one at or after a bound.
bool Routes::allows_any(Level series) const {
    std::vector<pypi::Version> samples{pypi::Version::parse(series.str()),
                                       pypi::Version::parse(series.str() + ".99")};
    for (const pypi::Specifier& clause : clauses_) {
        if (series_of(clause.version) == series) {
            samples.push_back(clause.version);
            samples.push_back(pypi::Version::parse(
                fmt::format("{}.{}", series.str(), clause.version.number(2) + 1)));
        }
    }
    return std::ranges::any_of(samples,
                               [&](const pypi::Version& sample) { return allows(sample); });
}

/// The series at which a choice or a clause can change, newest first.
std::vector<Level> Routes::landmarks() const {
    std::vector<Level> series = table_.releases();
    for (const pypi::Specifier& clause : clauses_) {
        series.push_back(series_of(clause.version));
    }
    for (std::size_t i = series.size(); i-- > 0;) {
        series.push_back({series[i].major, series[i].minor + 1});
    }
    series.push_back({1, 13});
    series = sort_unique(std::move(series));
    std::ranges::reverse(series);
    return series;
}

} // namespace lockstep::resolver::torch
