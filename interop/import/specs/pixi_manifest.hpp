#pragma once

#include "interop/import/specs/reading.hpp"

namespace lockstep::interop {

/// Reads one environment of a pixi.toml, or of a pyproject.toml with `[tool.pixi]`.
void read_pixi_manifest(SpecReading& reading, std::string_view text);

} // namespace lockstep::interop
