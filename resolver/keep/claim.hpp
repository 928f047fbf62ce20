#pragma once

#include "resolver/align/holdings.hpp"
#include "resolver/interface/limits.hpp"

namespace lockstep {

/// A version that a solve is to keep if it can, even where that moves a package that has no claim.
/// It is not lost if nothing needs the package any more.
struct Claim {
    Subject subject;
    std::vector<PackageVersion> versions; ///< any of them will do
    /// For a claim to one build: the conda package, and its build string.
    std::string conda_name{};
    std::string build{};

    /// To the package's release, in any build and from any source.
    static Claim to_release(const LockedPackage& package);
    VersionLimit limit() const;
};

/// Each list of claims goes before those after it.
using RankedClaims = std::vector<std::vector<Claim>>;

/// The requirements in a section that no version of the claim meets.
std::vector<const resolver::Holdings::Need*> needs_against(const Claim& claim,
                                                           const resolver::Holdings& holdings);

} // namespace lockstep
