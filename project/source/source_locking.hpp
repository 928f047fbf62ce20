#pragma once

#include "install/plan/request.hpp"
#include "project/locking.hpp"
#include "project/source/environment_request.hpp"
#include "resolver/resolve.hpp"

namespace lockstep {

PackageSupply locking_supply(const BuildHost& host, PackageSources& sources, Reporter& reporter);

/// Solves a target, and the build environment of each of its source packages. A solve never runs
/// code. Where it picks a package whose metadata is not static, the first such package's backend
/// is asked, and the target is solved again, until the solution rests on known metadata alone.
Resolution lock_target(const ResolveRequest& request, PackageSources& sources,
                       const BuildHost& host, Reporter& reporter);

} // namespace lockstep
