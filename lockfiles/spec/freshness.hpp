#pragma once

#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// How the manifest's target differs from the one that was locked, a phrase per difference, such
/// as "`numpy` was added to `pypi`". Empty when the section is fresh.
std::vector<std::string> spec_changes(const TargetSpec& locked, const TargetSpec& wanted);

} // namespace lockstep
