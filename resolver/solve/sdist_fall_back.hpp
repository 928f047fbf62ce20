#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Whether the pick is an index's sdist that was taken for want of a wheel.
bool is_sdist_fall_back(const Pick& pick, const TargetSpec& spec);

/// Whether the release has a wheel for the target's machines with that Python.
bool has_wheel_for(const Candidate& sdist, const TargetFacts& facts, const PythonAbi& python);

/// Why a source package was picked, and how to do without building it.
SourceChoice describe_source_choice(const Pick& pick, const Graph& graph);

} // namespace lockstep::resolver
