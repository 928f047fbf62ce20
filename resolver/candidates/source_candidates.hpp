#pragma once

#include "resolver/candidates/python_scope.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Whether the manifest wants the project's sdist even where there is a wheel.
bool is_from_source(const std::string& project, const TargetSpec& spec);

/// Gives a source candidate its release, and its version and metadata if they are known. Throws
/// Error.
void read_source(Candidate& candidate, const std::string& project, const Rules& rules);

/// Whether the pick is an index's sdist that was taken for want of a wheel.
bool is_sdist_fall_back(const Pick& pick, const TargetSpec& spec);

/// Whether the release has a wheel for the target's machines with that Python.
bool has_wheel_for(const Candidate& sdist, const TargetFacts& facts, const PythonAbi& python);

/// Why a source package was picked, and how to do without building it.
SourceChoice describe_source_choice(const Pick& pick, const Graph& graph);

} // namespace lockstep::resolver
