#pragma once

// An early decision can rule out the best candidate of a later package, which then steps back,
// often to a release so old that it states no such need and fits only on paper. In three cases the
// early one *yields*, and the solve is repeated:
//
// - A dependency whose version a wheel does not allow waits until that wheel is decided.
// - A request whose version a later request does not allow is decided after that one.
// - A wheel whose project a conda package needs from conda prefers conda's builds.

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Adds what the picks show, and gives whether anything changed. Each entry changes at most twice.
bool revise_yielding(const Picks& picks, Graph& graph, Yielding& yielding);

} // namespace lockstep::resolver
