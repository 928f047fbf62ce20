#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// The candidate for a package, given the first demand on it; null if there is none.
using Choose = std::function<Candidate*(const Dependency&)>;

/// Follows edges from the root through the chosen candidates. Whatever else may be chosen is not
/// needed. `python` is the place of the Python for which markers are read.
Picks walk(const Graph& graph, Choose choose, std::size_t python);

/// The picks whose candidates lack edges. Notes their extras in their packages.
std::vector<const Pick*> unloaded(const Picks& picks);

/// Adds the chosen candidate and the next best ones, four times as many each time that the package
/// misses, so that backtracking through n releases takes few rounds.
void add_batch(const Pick& pick, std::vector<Candidate*>& batch);

} // namespace lockstep::resolver
