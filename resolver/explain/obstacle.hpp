#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Why a solution does not hold the release that a question names, as a clause about that release:
/// "it has no wheel for linux-aarch64".
std::string obstacle_to(const Wish& question, const Picks& picks, Graph& graph);

} // namespace lockstep::resolver
