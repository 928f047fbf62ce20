#pragma once

#include "base/json.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// What a lock keeps of a conda package's record, which is enough to match a spec against it.
conda::Record locked_record(const LockedPackage& package);

/// Whether the spec's `when`, if it has one, holds among the packages of the section.
bool condition_holds(const conda::MatchSpec& spec, const LockedTarget& target);

/// The dependencies of a build that apply in this section: its own and those of its extras in use,
/// without those whose condition is false.
std::vector<LockedMatchSpec> depends_in(const LockedTarget& target, const LockedConda& build);

/// Adds a build's `flags` and `extra_depends`, where it has them, to its record in conda's format.
void add_flags_and_extras(Json& record, const LockedConda& build);

} // namespace lockstep
