#pragma once

// A lock may hold an older version than its settings allow: because it keeps what it had, or
// because the target shares its versions with others of the same lock.

#include "compare/diff/comparison.hpp"

namespace lockstep::diff {

/// A change of two packages, by which has the newer version or the later upload.
struct Contrast {
    const LockedPackage& newer;
    const Snapshot& ahead;
    const LockedPackage& older;
    const Snapshot& behind;

    static Contrast of(const Comparison& sides, const Change& change);
};

/// Compares two versions as aligning does, without their local parts.
std::weak_ordering compare_releases(const PackageVersion& one, const PackageVersion& other);

/// The targets that may be holding the side behind: those of its lock that are aligned with it and
/// have the older release. None if the new side is ahead in spite of such a target of its own.
std::vector<const LockedTarget*> possible_holders(const Comparison& sides, const Change& change);

/// The evidence for the factor `aligned`. `reason` follows the holder's name.
Cause aligned_with(const LockedTarget& holder, const Contrast& contrast, const std::string& reason);

// The two ways in which the locks show the factor `aligned` by themselves.

/// The machine of a possible holder cannot take the newer file.
std::optional<Cause> held_by_machine(const Comparison& sides, const Change& change);
/// With nothing else changed, a target went back to what another one had all along.
std::optional<Cause> went_back_to_holder(const Comparison& sides, const Change& change);

/// The evidence for the factor `kept`.
Cause kept_version(const Change& change, const Contrast& contrast);

} // namespace lockstep::diff
