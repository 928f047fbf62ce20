#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Turns the picks into a section of the lock, fetching the hashes and sizes that sources left out.
Solution write_solution(const Picks& picks, const Graph& graph);

/// Whether the user has heard of this package from the target's solve, which a build's repeats.
bool is_told_already(const Package& package, const Rules& rules);

} // namespace lockstep::resolver
