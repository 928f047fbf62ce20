#pragma once

#include "resolver/candidates/package.hpp"
#include "resolver/interface/alignment.hpp"

namespace lockstep::resolver {

Subject subject_of(const Candidate& candidate);
/// Its version as targets compare it.
PackageVersion aligned_release(const Candidate& candidate);
/// Whether it is a source build, a pre-release or without the target's GPU, and `had` is not.
bool is_lesser_kind(const Candidate& offered, const Candidate& had, const TargetFacts& facts);

/// An Alignment, arranged for narrowing each package as it is listed.
class WishList {
public:
    explicit WishList(const Alignment& alignment);

    /// Moves the candidates that a limit or a binding wish rules out to `barred`, and ranks those
    /// first that meet the other wishes.
    void apply(Package& package) const;
    /// Why aligning may not give the target this candidate, such as "it is a pre-release", or "".
    std::string objection(const Candidate& candidate) const;

private:
    std::string objection(const Candidate& candidate, const Subject& subject,
                          const PackageVersion& release) const;

    const LockedTarget& alone_;
    std::vector<const LockedTarget*> group_;
    std::multimap<Subject, const LockedPackage*> own_;
    std::multimap<Subject, const Wish*> wishes_;
};

} // namespace lockstep::resolver
