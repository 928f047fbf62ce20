#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/spec_reading.hpp"

namespace lockstep::interop {

/// A pyproject.toml in which what `[tool.poetry]` asks for is also said in the standard tables and
/// uv's. Each new value has the line of the one that it comes from.
TomlValue with_poetry_translated(SpecReading& reading, const TomlValue& document);

} // namespace lockstep::interop
