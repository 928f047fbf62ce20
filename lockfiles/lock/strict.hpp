#pragma once

// Strict numerics, as a section asks for it. It has three parts:
//
//   pins  variables, which platforms/numerics lists and activation sets.
//   libm  one file of one conda package. project/lock/strict_targets locks it, and
//         install/plan/libm makes it fit any host.
//   hook  install/environment/hook/strict.py, which sees to the pins and loads the libm in every
//         Python, and does what no variable can.

#include "lockfiles/lock/lock.hpp"
#include "platforms/numerics.hpp"

namespace lockstep {

/// What `--upgrade-package` calls the libm.
constexpr const char* libm_name = "libm";
/// Where it lies in a tree. hook/strict.py has the same path.
constexpr const char* libm_path = "lib/lockstep/libm-locked.so";

inline bool is_strict(const TargetSpec& spec) {
    return spec.environment.numerics == Numerics::strict;
}

/// The variables of strict numerics for the section's threads and NumPy, whatever its `numerics`.
std::vector<StrictVariable> strict_pins(const LockedTarget& target);

/// Takes strict numerics out of the settings, as a build environment needs.
void clear_strict_settings(EnvironmentSettings& settings);

} // namespace lockstep
