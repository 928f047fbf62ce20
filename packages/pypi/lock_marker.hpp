#pragma once

#include "packages/pypi/marker.hpp"

#include <set>

namespace lockstep::pypi {

/// Evaluates a marker of a lock, for which several extras and dependency groups are chosen at
/// once (PEP 751). `extra == "x"` holds if `x` is among `extras`. Throws Error for bad syntax.
bool lock_marker_holds(std::string_view marker, const MarkerEnvironment& environment,
                       const std::set<std::string>& extras, const std::set<std::string>& groups);

} // namespace lockstep::pypi
