#pragma once

#include "resolver/candidates/graph.hpp"

namespace lockstep::resolver {

/// Says in a few lines of names and version ranges why a graph has no solution.
Conflict explain_conflict(Graph& graph);

} // namespace lockstep::resolver
