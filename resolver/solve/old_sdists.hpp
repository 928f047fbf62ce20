#pragma once

// An *old sdist* is one below a release that has a wheel or a conda build. A solve reaches one when
// an earlier decision rules the newer releases out, though most old sdists fit only because they
// state no bounds, and no longer build. So a solve first takes them to need nothing, without
// reading them. If it picks one, it is tried again without.

#include "resolver/solve/attempt.hpp"

namespace lockstep::resolver {

/// The best solution for one ABI that has no old sdist, unless none is without or a package asks
/// for that very release. Every source package in it has been read.
Attempt solve_sparing_old_sdists(const Rules& rules, const std::optional<PythonAbi>& abi,
                                 Reporter& reporter);

} // namespace lockstep::resolver
