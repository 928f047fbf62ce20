#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep {

// Each edit takes a manifest's bytes and gives new ones, with comments, order and layout kept.
// `file` names the manifest in errors, and tells its kind.

/// Unchanged if the target is there with these facts. Throws Error if it is there with others.
/// Of groups that uv keeps apart, the target gets the one whose name suits the machine.
std::string add_target(std::string_view bytes, const std::string& file, const std::string& name,
                       const TargetFacts& facts);

/// A manifest with one target and no requests, commented for somebody who has never seen one.
std::string starter_manifest(const std::string& python, const std::string& target,
                             const TargetFacts& facts);

/// The least pyproject.toml that other tools accept, for that Python and later ones.
std::string starter_pyproject(const std::string& name, const std::string& python);
/// A pyproject.toml with `[tool.lockstep]`, and with `python` there unless that is empty.
std::string with_lockstep_table(std::string_view bytes, const std::string& file,
                                const std::string& python);

/// The facts for a project's first target: the host's, without those that would keep a lock made
/// on a laptop from fitting a cluster.
TargetFacts portable_facts(TargetFacts host);

} // namespace lockstep
