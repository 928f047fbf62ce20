#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// A manifest's target as a solve needs it. If its `exclude-newer` is a span, that gets the latest
/// time that a section of `lock` holds for this span. Without one it counts back from the clock,
/// as `lock --upgrade` does. `lock` may be null.
TargetSpec with_cut_off(TargetSpec spec, const Lock* lock);

/// Gives a span the latest time of those `targets` that have it too. A later time rules out no
/// locked file, so a section needs no solve for that.
void share_cut_off(SolvePolicy& policy, const std::vector<TargetSpec>& targets);

/// Tells a user who waits for a newer release how the time of the policy's span moves on.
std::string span_stays(const SolvePolicy& policy);

} // namespace lockstep
