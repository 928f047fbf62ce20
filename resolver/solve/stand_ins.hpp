#pragma once

// A conda record may be laxer than the wheel of its version. Where conda's build is only a
// fall-back, the user asked for the project, so what the project says must hold. Whether a stand-in
// is a fall-back depends on the whole solution, which is why this is learnt from one solve for the
// next and is no clause from the start.

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Whether conda's build meets a wheel requirement although no conda request led to it.
bool is_fall_back(const Pick& pick, const Picks& picks);

/// Whether another conda package brings this stand-in's package along.
bool is_needed_by_conda(const Candidate& stand_in, const Picks& picks);

/// Adds to each project's `heeded` what a fall-back among the picks gets round, and gives whether
/// anything was new. Throws Error if a wheel's metadata cannot be fetched.
bool heed_dodged_requirements(const Picks& picks, const Graph& graph, Origins& origins);

} // namespace lockstep::resolver
