#pragma once

#include "compare/diff/comparison.hpp"
#include "packages/sources.hpp"

#include <functional>

namespace lockstep::variance {

/// Finds the sources of a target. They must outlive the experiments.
using SourcesOf = std::function<Sources&(const TargetSpec&)>;

/// Settles the causes that the records leave open. First it finds a history under which solving
/// gives back both sides of a change; then the fewest factors that turn the one into the other.
/// Asks no source unless both sides have their settings and some change is unsettled. If a source
/// fails, the recorded causes stay and a note says so.
void find_causes_by_experiment(diff::Comparison& comparison, const SourcesOf& sources);

} // namespace lockstep::variance
