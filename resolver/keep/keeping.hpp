#pragma once

// A solve follows a fixed order of decisions, so a locked package that is decided early can push
// out a later one. That is right for most locks, but not where a particular version is the point of
// the command. Such a version is a *claim*, and is won back by solving again with *limits*.
//
//   claim      A version to keep, and the limit that rules out the others.
//   keeping    The trials, for a merge and for `--upgrade-package NAME==VERSION`.
//   merge      From the sections of two branches and their base, to preferences and claims.
//   given_up   The changes that a merged section lacks, each with its cause.

#include "resolver/interface/resolution.hpp"
#include "resolver/keep/claim.hpp"

namespace lockstep {

using SolveOnce = std::function<Resolution(const ResolveRequest&)>;

/// Solves with the request's `moves`, and then keeps so many claims that no further one fits beside
/// them. A request that has moves also claims every other version of its previous section, last.
/// No claim holds back an upgrade, or brings a new source build. The request gets the limits that
/// lead to the result, for whoever solves it again.
Resolution solve_keeping(ResolveRequest& request, RankedClaims claims, const SolveOnce& solve);

} // namespace lockstep
