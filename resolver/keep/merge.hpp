#pragma once

#include "lockfiles/lock/sides.hpp"
#include "resolver/keep/claim.hpp"

namespace lockstep {

/// What a merge makes of one target before any solve. It points into the sides.
struct MergedSection {
    /// The previous section for the solve: each package as the side that changed it has it, and the
    /// newer where both did. It may hold more than one environment can.
    LockedTarget start;
    /// Whether `start` is one side's section as it stands, which needs no solve if it is fresh.
    bool is_whole = false;
    /// First the releases that a side changed, then the newer of two, then changed builds.
    RankedClaims claims;
    /// Packages on which the sides differ, when nothing tells which side changed them. The newer
    /// comes first.
    std::vector<std::pair<const LockedPackage*, const LockedPackage*>> undecided;

    // Each is null if that lock has no section for the target.
    const LockedTarget* base = nullptr;
    const LockedTarget* ours = nullptr;
    const LockedTarget* theirs = nullptr;
};

/// Nothing if neither side has locked the target. `targets` are all of the merged manifest's.
std::optional<MergedSection> merge_section(const MergeSides& sides, const TargetSpec& target,
                                           const std::vector<TargetSpec>& targets);

/// The entry of the same name and ecosystem, or null.
const LockedPackage* namesake_in(const std::vector<LockedPackage>& packages,
                                 const LockedPackage& package);

} // namespace lockstep
