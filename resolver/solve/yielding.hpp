#pragma once

// An early decision can rule out the best candidate of a later package, which then steps back,
// often to a release so old that it states no such need and fits only on paper. In three cases the
// early one *yields*, and the solve is repeated:
//
// - A dependency whose version a wheel does not allow waits until that wheel is decided.
// - A wheel whose project a conda package needs from conda prefers conda's builds.
// - A request *concedes*: it prefers the versions that a later request's best release allows.

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Adds what the picks show, and gives whether anything changed. Each entry changes at most twice.
bool revise_yielding(const Picks& picks, Graph& graph, Yielding& yielding);

/// Has the earlier requests concede that keep `gainer` from its best release. False if none does.
bool concede_to(const Package& gainer, const Picks& picks, Graph& graph, Yielding& yielding);
/// Whether `gainer` is better off `after`, at no cost to a locked package or to a request that has
/// not conceded, and with no package of a lesser kind.
bool concession_pays(const Package& gainer, const Picks& before, const Picks& after,
                     const Graph& graph, const Yielding& yielding);

} // namespace lockstep::resolver
