#pragma once

#include "resolver/resolve.hpp"

namespace lockstep::resolver::torch {

/// The outcome of a request whose wheels need nothing of the torch family; nothing if they do.
/// No index is asked about the family.
std::optional<Resolution> resolve_without_torch(const ResolveRequest& request, Sources& sources,
                                                Reporter& reporter);

/// Whether the manifest gives a project a source: by URL, `[package-index]` or find-links.
bool has_own_source(const std::string& project, const TargetSpec& spec, Sources& sources);

/// Whether the conda requests bring torch, so that no wheel of it can be installed.
bool conda_brings_torch(const ResolveRequest& request, Sources& sources, Reporter& reporter);

} // namespace lockstep::resolver::torch
