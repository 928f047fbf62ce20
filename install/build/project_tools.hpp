#pragma once

// A build gets the tools and libraries that the project has from conda, so that it takes none of
// them from the machine. They are lent as the section locks them, and have no entries of their own.

#include "base/io/files.hpp"
#include "base/variables.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// The section's conda requests that are no Python packages, its well-known build tools wherever
/// they come from, and what all those need; in the section's order. A build keeps its `own`
/// packages, so their namesakes and rivals, such as another MPI, are left out.
std::vector<const LockedPackage*> project_tools(const LockedTarget& target,
                                                const std::vector<LockedPackage>& own);

bool is_compiler_package(const LockedPackage& package);

/// Turns the variables by which a build finds tools from the machine's to those at `prefix`.
void prefer_locked_tools(const fs::path& prefix, bool has_locked_compiler, Variables& variables);

} // namespace lockstep
