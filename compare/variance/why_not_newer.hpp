#pragma once

#include "compare/variance/releases.hpp"

namespace lockstep::variance {

/// Why a locked target has no newer version of one of its packages. Every entry has a cause: where
/// the source shows none, trial solves tell a kept pin from a conflict. Empty if it is the newest.
std::vector<PassedOver> why_not_newer(const LockedTarget& target, const LockedPackage& package,
                                      Sources& sources);

} // namespace lockstep::variance
