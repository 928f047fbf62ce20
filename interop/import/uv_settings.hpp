#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/spec_reading.hpp"

namespace lockstep::interop {

/// Reads `[tool.uv]` once the requests are in. `extras` and `groups` are those that are imported.
void read_uv_settings(SpecReading& reading, const TomlValue& table,
                      const std::vector<std::string>& extras,
                      const std::vector<std::string>& groups);

/// Records a whole setting of a TOML file as not carried over.
void leave_setting(SpecReading& reading, const std::string& table, const TomlValue& value,
                   const std::string& reason, const std::string& hint = {});

} // namespace lockstep::interop
