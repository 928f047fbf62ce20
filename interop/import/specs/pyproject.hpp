#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/specs/reading.hpp"

// The parts of a pyproject.toml: the standard tables, Poetry's and uv's.

namespace lockstep::interop {

/// A pyproject.toml in which what `[tool.poetry]` asks for is also said in the standard tables and
/// uv's. Each new value has the line of the one that it comes from.
TomlValue with_poetry_translated(SpecReading& reading, const TomlValue& document);

/// Reads `[tool.uv]` once the requests are in. `extras` and `groups` are those that are imported.
void read_uv_settings(SpecReading& reading, const TomlValue& table,
                      const std::vector<std::string>& extras,
                      const std::vector<std::string>& groups);

/// Records a whole setting of a TOML file as not carried over.
void leave_setting(SpecReading& reading, const std::string& table, const TomlValue& value,
                   const std::string& reason, const std::string& hint = {});

} // namespace lockstep::interop
