#pragma once

#include "resolver/align/divergence.hpp"
#include "resolver/align/participant.hpp"

namespace lockstep::resolver {

/// Which targets are still to agree on each subject. At first, all are.
class Parties {
public:
    std::size_t of(const Subject& subject, std::size_t target) const;
    /// Makes these targets a party of their own.
    void set_apart(const Subject& subject, const std::vector<std::size_t>& targets);
    bool is_split(const Subject& subject) const { return splits_.contains(subject); }
    void reunite(const Subject& subject) { splits_.erase(subject); }

private:
    /// By subject, the sets of targets that have left, in that order.
    std::map<Subject, std::vector<std::vector<std::size_t>>> splits_;
};

/// A difference within a party that some of its targets could remove.
struct Dispute {
    /// `same` for a release that is fixed elsewhere, else `at_most` the oldest.
    Wish aim;
    /// Whether the common release may also lie above an `at_most`.
    bool may_rise = false;
    std::vector<std::size_t> party;   ///< without the targets whose release is fixed
    std::vector<std::size_t> holders; ///< the whole party's that have the subject
    /// The releases that the holders have and that all may take, newest first.
    std::vector<PackageVersion> offers{};
};

/// The disputes over these subjects, in their order.
std::vector<Dispute> disputes_over(const std::vector<Subject>& subjects, const Lineup& lineup,
                                   const std::vector<Participant>& targets, const Parties& parties);

/// Drops each dispute that pulls against an earlier one of its knot. A target's release may be old
/// only because its release of the earlier subject is new, and is then no reason to hold others
/// back.
void keep_independent(std::vector<Dispute>& disputes, const Lineup& lineup);

} // namespace lockstep::resolver
