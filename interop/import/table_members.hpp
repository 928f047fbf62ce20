#pragma once

#include "base/document/toml_value.hpp"

// The members of a table in another tool's file, be that TOML, YAML or JSON.

namespace lockstep::interop {

/// Whether a value is YAML's null, which reads as an empty table.
bool is_null(const TomlValue& value);
/// A member's trimmed text, or "" if it is missing or null. Throws Error unless given a table.
std::string text_at(const TomlValue& table, std::string_view key);
/// Whether a member is there and true.
bool flag_in(const TomlValue& table, std::string_view key);

} // namespace lockstep::interop
