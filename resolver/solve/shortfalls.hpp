#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Tells where a pick lacks something that no clause asks for: an extra, or a build from source.
/// What the manifest asked for becomes the solution's `shortfall`, and the rest a warning.
void report_shortfalls(const Pick& pick, const Graph& graph, Solution& solution);

} // namespace lockstep::resolver
