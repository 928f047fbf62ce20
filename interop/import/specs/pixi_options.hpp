#pragma once

#include "interop/import/specs/pixi_workspace.hpp"
#include "interop/import/specs/reading.hpp"

// What pixi's manifest says besides its packages.

namespace lockstep::interop {

/// Reads the channels, `pypi-options` and the workspace's settings, once the requests are in.
void read_pixi_options(SpecReading& reading, const TomlValue& document,
                       const PixiEnvironment& environment);

/// Remarks on each key of a feature, or of one of its targets, that no setting stands for.
void leave_pixi_keys(SpecReading& reading, const TomlValue& feature);

} // namespace lockstep::interop
