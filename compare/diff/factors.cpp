#include "compare/diff/factors.hpp"

#include "base/text.hpp"
#include "lockfiles/spec/freshness.hpp"

#include <array>

namespace lockstep::diff {
namespace {

void adopt_fact(TargetFacts& facts, const TargetFacts& other, Factor factor) {
    const bool same_system = facts.glibc.has_value() == other.glibc.has_value();
    const bool same_driver = facts.cuda.has_value() == other.cuda.has_value();
    if (factor == (same_system ? Factor::glibc : Factor::platform)) {
        facts.glibc = other.glibc;
    }
    if (factor == (same_driver ? Factor::gpu : Factor::cuda)) {
        facts.gpu = other.gpu;
    }
    if (factor == Factor::platform) {
        facts.platform = other.platform;
        facts.macos = other.macos;
        facts.cpu = other.cpu;
    } else if (factor == Factor::cuda) {
        facts.cuda = other.cuda;
    } else if (factor == Factor::gpu) {
        facts.rocm = other.rocm;
        facts.ipu = other.ipu;
    }
}

/// What can be told of two sides of which one or both lack their settings.
std::vector<Cause> observed_differences(const Snapshot& old_side, const Snapshot& new_side) {
    std::vector<Cause> found;
    const LockedTarget& before = old_side.target;
    const LockedTarget& after = new_side.target;
    if (before.python && after.python &&
        Level::parse(before.python->str()) != Level::parse(after.python->str())) {
        found.push_back({Factor::python, "`python` changed from `" + before.python->str() +
                                             "` to `" + after.python->str() + "`"});
    }
    if (old_side.knows_platform && new_side.knows_platform &&
        before.spec.facts.platform != after.spec.facts.platform) {
        found.push_back({Factor::platform, "`platform` changed from `" +
                                               to_string(before.spec.facts.platform) + "` to `" +
                                               to_string(after.spec.facts.platform) + "`"});
    }
    return found;
}

} // namespace

std::string_view to_string(Factor factor) {
    static constexpr std::array<std::string_view, 13> names{
        "request", "python", "platform",   "glibc", "cuda",    "gpu",    "source",
        "date",    "yanked", "dependency", "kept",  "aligned", "unknown"};
    return names.at(static_cast<std::size_t>(factor));
}

void adopt(TargetSpec& spec, const TargetSpec& other, Factor factor) {
    adopt_fact(spec.facts, other.facts, factor);
    if (factor == Factor::request) {
        spec.requests = other.requests;
        spec.groups = other.groups;
        spec.policy.constraints = other.policy.constraints;
        spec.policy.overrides = other.policy.overrides;
        spec.policy.prerelease = other.policy.prerelease;
        spec.policy.only_binary = other.policy.only_binary;
        spec.policy.pypi_pins = other.policy.pypi_pins;
        spec.policy.conda_pins = other.policy.conda_pins;
        spec.builds = other.builds;
        spec.site.provided = other.site.provided;
    } else if (factor == Factor::python) {
        spec.python = other.python;
        spec.interpreter = other.interpreter;
    } else if (factor == Factor::source) {
        spec.sources = other.sources;
        spec.policy.torch_backend = other.policy.torch_backend;
        spec.policy.torch_builds = other.policy.torch_builds;
    } else if (factor == Factor::date) {
        spec.policy.exclude_newer = other.policy.exclude_newer;
        spec.policy.exclude_newer_span = other.policy.exclude_newer_span;
        spec.policy.exclude_newer_exempt = other.policy.exclude_newer_exempt;
    }
}

std::vector<Cause> differing_factors(const Snapshot& old_side, const Snapshot& new_side) {
    if (!old_side.has_settings() || !new_side.has_settings()) {
        return observed_differences(old_side, new_side);
    }
    std::vector<Cause> found;
    for (const Factor factor : {Factor::request, Factor::python, Factor::platform, Factor::glibc,
                                Factor::cuda, Factor::gpu, Factor::source, Factor::date}) {
        TargetSpec changed = old_side.target.spec;
        adopt(changed, new_side.target.spec, factor);
        auto phrases = spec_changes(old_side.target.spec, changed);
        const auto& was = old_side.target.spec.policy.exclude_newer;
        if (const auto& now = changed.policy.exclude_newer;
            phrases.empty() && was && now && was != now) {
            phrases.push_back("the span of `exclude-newer` came to " + was->str() +
                              ", and now to " + now->str());
        }
        if (phrases.empty()) {
            continue;
        }
        // A prediction's cut-off is the day on which pip runs, and no setting of the user's.
        const bool is_day =
            factor == Factor::date && old_side.origin == Snapshot::Origin::prediction;
        found.push_back({factor, is_day ? "pip runs on another day" : join(phrases, "; ")});
    }
    return found;
}

} // namespace lockstep::diff
