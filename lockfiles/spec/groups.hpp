#pragma once

#include "base/document/fields.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// The group that `--dev` and `--no-dev` mean, and that is a default one unless the manifest says
/// otherwise.
inline constexpr const char* dev_group = "dev";

/// The normal form of a group's name, as in PEP 735. Throws Error.
std::string parse_group_name(const std::string& text);

/// The keys of a table such as `[groups.dev]`.
const Fields<Requests>& request_lists();
/// The setting `groups`. It reads into `TargetSpec::groups` alone, so `fold_groups` must follow.
Field<TargetSpec> groups_field();

/// Sorts both lists by normal form, and drops repeats.
void sort_requests(Requests& requests);
void sort_requests(std::vector<pypi::Requirement>& requests);
void sort_requests(std::vector<conda::MatchSpec>& requests);

/// Takes a spec whose `requests` are only those outside any group, and adds the groups' to them. A
/// group loses the requests that are made anyway.
void fold_groups(TargetSpec& spec);
/// The requests that are in no group.
Requests ungrouped_requests(const TargetSpec& spec);

/// The usage error for a group that the target lacks.
Error unknown_group(const TargetSpec& spec, const std::string& name);

} // namespace lockstep
