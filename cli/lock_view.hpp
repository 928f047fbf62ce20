#pragma once

#include "cli/invocation.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep::cli {

/// The section that `list`, `tree` and `why` show: the one asked for, the only one, or the best
/// fit for this machine. Warns if the manifest has changed since it was locked.
LockedTarget viewed_section(Invocation& invocation);

/// The packages that a name means. Throws Error, with the nearest name, if there is none.
std::vector<const LockedPackage*> named_packages(const LockedTarget& section,
                                                 const std::string& name);

/// "numpy 2.3.1", or "pytorch 2.10.0 (conda)".
std::string package_label(const LockedPackage& package);

} // namespace lockstep::cli
