#include "resolver/torch/routes.hpp"

#include "base/lists.hpp"
#include "platforms/torch_variant.hpp"
#include "resolver/torch/family.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

/// The first release whose requirements name its CUDA.
constexpr Level first_described{1, 13};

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
    plan();
}

void Routes::plan() {
    choices_.clear();
    open_.clear();
    refused_.clear();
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
    return added ? entry->second = choose(table_, series) : entry->second;
}

TorchChoice Routes::choice_with(const TorchBuild& build) const {
    TorchTable table = table_;
    table.add(build);
    return choose(table, build.release);
}

TorchChoice Routes::choose(const TorchTable& table, Level series) const {
    TorchChoice made;
    if (const PassedOver* passed = find_in(passed_over_, series)) {
        TorchTable rest = table;
        rest.drop_from(series, passed->variant);
        made = choose_torch(rest, spec_.facts, series, backend_);
        if (made.source.empty()) {
            return {.reason = passed->why, .demand = passed->why};
        }
        made.reason += "; " + passed->why;
    } else {
        made = choose_torch(table, spec_.facts, series, backend_,
                            backend_ == spec_.policy.torch_backend ? "`torch-backend`" : "its pin");
    }
    if (made.source == torch_from_conda && spec_.interpreter == Interpreter::system) {
        const std::string why = made.demand + "; but `interpreter = \"system\"` rules out conda";
        return {.reason = why, .demand = why};
    }
    if (worked_out_.contains(series)) {
        made.reason += "; the builds of this release were worked out from its sources";
    }
    return made;
}

bool Routes::is_unknown(Level series) const {
    const TargetFacts& facts = spec_.facts;
    if (!has_gpu(facts) || series < first_described || surveyed_.contains(series)) {
        return false;
    }
    if (backend_ == "pypi") {
        return table_.on_pypi(series, facts.platform) == nullptr;
    }
    const std::string_view device = device_for(facts);
    return backend_ == "auto" && choice(series).source.empty() &&
           !table_.variants(device, facts.platform).empty() &&
           (worked_out_.contains(series) ||
            table_.variants(device, facts.platform, series).empty());
}

bool Routes::allows_unknown() const {
    return std::ranges::any_of(landmarks(),
                               [this](Level each) { return is_unknown(each) && allows_any(each); });
}

void Routes::add(const TorchBuild& build) {
    table_.add(build);
    worked_out_.insert(build.release);
    plan();
}

void Routes::pass_over(const Route& route, const std::string& what) {
    for (const Level series : table_.releases()) {
        const std::string variant = choice(series).backend;
        if (route.spans(series) && toolkit_of(variant)) {
            passed_over_[series] = {variant, fmt::format("`{}` has no fitting {}", variant, what)};
            surveyed_.erase(series);
        }
    }
    plan();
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
    series.push_back(first_described);
    series = sort_unique(std::move(series));
    std::ranges::reverse(series);
    return series;
}

} // namespace lockstep::resolver::torch
