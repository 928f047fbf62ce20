#pragma once

#include "lockfiles/spec/target_spec.hpp"

namespace lockstep::resolver::torch {

/// The target's header, then the lines under it that turn `before` into `after`. Each is whole, to
/// stand in place of any line with its key. `shared` holds the top-level settings, and may be null.
std::string manifest_lines(const TargetSpec& before, const TargetSpec& after,
                           const TargetSpec* shared);

} // namespace lockstep::resolver::torch
