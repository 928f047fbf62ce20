#pragma once

#include "interop/import/locks/selection.hpp"

#include <set>

namespace lockstep::interop::locks {

/// Fills in the packages and requests. Throws Error for an early lock without its project.
void select_poetry(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
                   const std::set<Part>& parts, Selection& selection);

} // namespace lockstep::interop::locks
