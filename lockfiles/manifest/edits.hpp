#pragma once

#include "lockfiles/manifest/request_names.hpp"
#include "platforms/target_facts.hpp"

namespace lockstep {

// Each edit takes a manifest's bytes and gives new ones, with comments, order and layout kept.
// `file` names the manifest in errors. An empty `target` means the shared lists.

/// A request replaces the one for the same package and marker in its list, unless it is a bare
/// name, and ends a pin that it rules out. Throws Error for an invalid request.
std::string add_requests(std::string_view bytes, const std::string& file, const std::string& target,
                         Ecosystem list, const std::vector<std::string>& requests);

/// Without a target, removes packages from every list, the targets' too. With one, removes them
/// from its lists and adds shared ones to its `without`. `only` limits this to one kind of list.
/// Their pins go too. Throws Error for a name that nothing asks for.
std::string remove_requests(std::string_view bytes, const std::string& file,
                            const std::string& target, std::optional<Ecosystem> only,
                            const std::vector<std::string>& names);

/// Unchanged if the target is there with these facts. Throws Error if it is there with others.
std::string add_target(std::string_view bytes, const std::string& file, const std::string& name,
                       const TargetFacts& facts);

/// A manifest with one target and no requests, commented for somebody who has never seen one.
std::string starter_manifest(const std::string& python, const std::string& target,
                             const TargetFacts& facts);

/// The facts for a project's first target: the host's, without those that would keep a lock made
/// on a laptop from fitting a cluster.
TargetFacts portable_facts(TargetFacts host);

} // namespace lockstep
