#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Loads the likeliest candidates level by level, without a solver. Most requests hold no conflict,
/// and then one solve confirms these picks. A wrong one costs time and changes no lock.
Picks prefetch_likely(Graph& graph, Reporter& reporter);

} // namespace lockstep::resolver
