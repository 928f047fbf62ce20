#pragma once

#include "lockfiles/foreign/spec_reading.hpp"
#include "platforms/toml_value.hpp"

namespace lockstep::foreign {

/// A pyproject.toml in which what `[tool.poetry]` asks for is also said in the standard tables and
/// uv's. Each new value has the line of the one that it comes from.
TomlValue with_poetry_translated(SpecReading& reading, const TomlValue& document);

} // namespace lockstep::foreign
