#pragma once

#include "project/lock/lock_merge.hpp"
#include "project/project.hpp"
#include "project/session.hpp"
#include "resolver/align/align.hpp"

namespace lockstep {

struct SolvedTargets {
    std::vector<Solution> solutions; ///< one for each request
    AlignmentReport alignment;
};

/// Solves each request alone, and then brings the results into line with each other and with the
/// `kept` sections. `python` is as in LockOptions, and `merge` may be null. Throws one Error that
/// names every target without a solution.
SolvedTargets solve_targets(std::vector<ResolveRequest> requests,
                            const std::vector<LockedTarget>& kept, const Manifest& manifest,
                            AlignMode mode, const Project& project, const std::string& python,
                            const LockMerge* merge, const Session& session);

} // namespace lockstep
