#include "project/lock/cut_off.hpp"

#include "base/time_span.hpp"

#include <algorithm>
#include <ctime>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// The only clock that a lock depends on. It is read once, so that all targets get one time.
Timestamp time_of_locking() {
    static const Timestamp now{std::time(nullptr)};
    return now;
}

void take_later_time(SolvePolicy& policy, const SolvePolicy& other) {
    if (!policy.exclude_newer_span.empty() &&
        policy.exclude_newer_span == other.exclude_newer_span) {
        policy.exclude_newer = std::max(policy.exclude_newer, other.exclude_newer);
    }
}

} // namespace

TargetSpec with_cut_off(TargetSpec spec, const Lock* lock) {
    SolvePolicy& policy = spec.policy;
    if (policy.exclude_newer_span.empty()) {
        return spec;
    }
    for (std::size_t i = 0; lock != nullptr && i < lock->targets.size(); ++i) {
        take_later_time(policy, lock->targets[i].spec.policy);
    }
    if (!policy.exclude_newer) {
        policy.exclude_newer = Timestamp{time_of_locking().seconds -
                                         TimeSpan::parse(policy.exclude_newer_span).seconds};
    }
    return spec;
}

void share_cut_off(SolvePolicy& policy, const std::vector<TargetSpec>& targets) {
    for (const TargetSpec& target : targets) {
        take_later_time(policy, target.policy);
    }
}

std::string span_stays(const SolvePolicy& policy) {
    return fmt::format(
        "`exclude-newer` stays at {}; only `lockstep lock --upgrade` counts its {} anew",
        policy.exclude_newer.value_or(Timestamp()).str(), policy.exclude_newer_span);
}

} // namespace lockstep
