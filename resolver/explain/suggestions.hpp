#pragma once

#include "resolver/candidates/graph.hpp"

namespace lockstep::resolver {

/// For a package without candidates, a hint at the name that was probably meant, or "".
std::string suggest_name(const Package& package, Graph& graph);

} // namespace lockstep::resolver
