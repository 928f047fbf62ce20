#pragma once

#include "compare/diff/circumstances.hpp"
#include "packages/sources.hpp"

namespace lockstep::variance {

/// One version on offer, with what keeps its most suitable file from a side.
struct Release {
    diff::Artifact artifact;
    std::vector<diff::Obstacle> obstacles;
};

/// The releases of a package in the sources where the side looks for it, newest first. The source
/// of `package` is looked in too, if it has one.
std::vector<Release> list_releases(const diff::Artifact& package, const diff::Circumstances& side,
                                   Sources& sources);

/// Neighbouring versions that were passed over for one reason.
struct PassedOver {
    std::vector<std::string> versions; ///< newest first
    /// Each detail is a predicate: "needs glibc 2.28 and `old` has 2.17". Empty where the source's
    /// list shows nothing against these versions.
    std::vector<diff::Cause> causes;

    /// "2.7.0", or "each of 2.7.0 to 2.10.0".
    std::string subject() const;
};

/// The versions above one of the side's own packages, newest first. Pre-releases count only if the
/// side takes them.
std::vector<PassedOver> newer_releases(const diff::Artifact& package,
                                       const diff::Circumstances& side, Sources& sources);

/// Why a locked target has no newer version of one of its packages. Every entry has a cause: where
/// the source shows none, trial solves tell a kept pin from a conflict. Empty if it is the newest.
std::vector<PassedOver> why_not_newer(const LockedTarget& target, const LockedPackage& package,
                                      Sources& sources);

} // namespace lockstep::variance
