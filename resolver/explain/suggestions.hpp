#pragma once

#include "resolver/explain/no_candidates.hpp"

namespace lockstep::resolver {

/// For a package without candidates, a hint at the name that was probably meant, if there is one.
NoCandidates suggest_name(const Package& package, Graph& graph);

} // namespace lockstep::resolver
