#pragma once

#include "lockfiles/spec/target_spec.hpp"
#include "packages/sources.hpp"

namespace lockstep::resolver::torch {

/// A sentence for each source that could serve the target: the versions of torch that it has for
/// the target's platform and hardware, and the Pythons that they need. Never fails on a source.
std::vector<std::string> describe_offers(const TargetSpec& spec, Sources& sources);

} // namespace lockstep::resolver::torch
