#pragma once

#include "base/viewed.hpp"
#include "lockfiles/lock/lock.hpp"
#include "packages/sources.hpp"

namespace lockstep::resolver::torch {

/// The projects that must come from one build: torch, and the companions with builds of their own.
std::set<std::string> family();
bool in_family(std::string_view project);
/// The member of the family that a conda package is or selects, or "": `pytorch-cpu` gives `torch`.
std::string family_project(std::string_view conda_name);

/// Whether a conda request is for one of the family's Python packages.
bool is_family_request(const conda::MatchSpec& request);

/// The manifest's requests, constraints and overrides that name a project, whatever their markers.
std::vector<pypi::Requirement> stated_about(std::string_view project, const TargetSpec& spec);
/// Whether one of those gives a URL.
bool is_given_by_url(std::string_view project, const TargetSpec& spec);
/// Whether the manifest gives a project a source: by URL, `[package-index]` or find-links.
bool has_own_source(const std::string& project, const TargetSpec& spec, Sources& sources);

/// The command that asks for this version of torch in the target, and in the group that has torch.
std::string command_to_add_torch(const TargetSpec& spec, const std::string& version);

/// Whether `indexes` is left at its default, so that lockstep may choose the index for torch.
bool has_only_pypi(const TargetSpec& spec);

/// Its version without the local part.
pypi::Version release_of(const LockedPackage& package);
/// 2.10 for 2.10.0.
Level series_of(const pypi::Version& version);

/// `cu126` for `pytorch-cu126` and `pytorch-nightly-cu126`; empty for other sources.
std::string_view variant_of_index(std::string_view source LOCKSTEP_VIEWED);
bool is_gpu_index(std::string_view source);
/// The variant that a torch is, from wherever it comes; "" for a build of unknown make.
std::string variant_of_torch(const LockedPackage& torch, const TargetSpec& spec);

/// Why a conda build of torch does not suit the target, or "". A GPU target refuses CPU builds and
/// any other target GPU builds, unless the manifest asks for them.
std::string conda_objection(const conda::Record& record, const TargetSpec& spec);

} // namespace lockstep::resolver::torch
