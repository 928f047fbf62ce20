#pragma once

#include "resolver/candidates/package.hpp"

namespace lockstep::resolver {

/// The candidates of a project that meet a requirement, whatever its marker.
Positions positions_meeting(const Package& project, const pypi::Requirement& requirement);

} // namespace lockstep::resolver
