#pragma once

#include "base/document/toml_value.hpp"

namespace lockstep {

// Adds what another table of a pyproject.toml says to a copy of `[tool.lockstep]`. What is added
// keeps its place in the file. A value of the wrong type stays, for the manifest's reader to
// refuse.

/// An empty table or list at the place of `value`.
TomlValue empty_at(const TomlValue& value, TomlValue::Type type);
/// The member whose key is `name` in normal form, as for a project or a group. Null if none is.
const TomlValue* member_named(const TomlValue* table, const std::string& name);
/// The same, made at the place of `asker` if there is none.
TomlValue& table_named(TomlValue& table, const std::string& name, const TomlValue& asker);

/// Does nothing if the table has that key.
void set_default(TomlValue& table, const std::string& key, TomlValue value);
/// Appends to the list at `key`, making it if there is none.
void join_list(TomlValue& table, const std::string& key, const std::vector<TomlValue>& items);
/// Turns a flag of `[build.NAME]` on, unless the manifest sets it. A target's own table for that
/// project, which replaces the shared one, gets the same value.
void set_build_default(TomlValue& manifest, const std::string& project, const std::string& flag,
                       const TomlValue& asker);

} // namespace lockstep
