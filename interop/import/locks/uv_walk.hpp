#pragma once

#include "interop/import/locks/selection.hpp"

#include <set>

namespace lockstep::interop::locks {

/// Follows a uv.lock's dependencies from its project, and fills in the packages and requests.
void walk_uv(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
             const std::set<Part>& parts, Selection& selection);

} // namespace lockstep::interop::locks
