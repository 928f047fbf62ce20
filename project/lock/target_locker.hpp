#pragma once

#include "project/session.hpp"
#include "resolver/interface/resolution.hpp"

#include <functional>

namespace lockstep {

/// A target that this machine can run, and whose builds answer for one that it cannot.
struct StandIn {
    ResolveRequest request;
    PackageSupply supply;
};
/// Gives the stand-in for a target, if the manifest has one.
using FindStandIn = std::function<std::optional<StandIn>(const TargetSpec&)>;

/// Solves a target, and the build environment of each of its source packages. A solve never runs
/// code. Where it picks a package whose metadata is not static, the first such package's backend
/// is asked, and the target is solved again, until the solution rests on known metadata alone.
/// `python` is as in LockOptions.
Resolution lock_target(const ResolveRequest& request, PackageSources& sources,
                       const Session& session, const std::string& python,
                       const FindStandIn& find_stand_in);

/// Locks a target whose source package `tentative` may be misnamed, as far as it takes to ask that
/// package's backend. Gives the name that the backend says.
std::string name_from_backend(const std::string& tentative, const ResolveRequest& request,
                              PackageSources& sources, const Session& session);

} // namespace lockstep
