#pragma once

#include "base/error.hpp"
#include "project/lock/locking.hpp"

// A target is solved with all its groups, so one request of a group that nobody uses can keep a
// whole project from being locked. Trial locks find such requests.

namespace lockstep {

/// By group, the names of the requests without which the manifest can be locked. Empty if
/// `failure`, that of `plan_lock`, is no group's fault. The default groups are the last to be
/// blamed.
std::map<std::string, std::vector<std::string>>
blocking_groups(const Project& project, const Manifest& manifest, const LockOptions& options,
                const Error& failure, const Session& session);

/// A failure of `plan_lock`. If it is a group's fault, it ends with the command that removes its
/// cause.
Error with_blamed_groups(const Error& failure, const Project& project, const Manifest& manifest,
                         const LockOptions& options, const Session& session);

} // namespace lockstep
