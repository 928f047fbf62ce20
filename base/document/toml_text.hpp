#pragma once

#include "base/document/toml_value.hpp"

namespace lockstep {

/// A TOML basic string, with its quotes.
std::string toml_quote(std::string_view text);
/// A key, quoted only if it must be.
std::string toml_key(std::string_view key);
/// Any value on one line.
std::string toml_inline(const TomlValue& value);

/// Appends a table's members: plain values first, with a line for each item of a longer list,
/// then tables under headers that start with `path`.
void append_toml_table(std::string& out, const std::string& path, const TomlValue& table);

inline constexpr const char* manifest_conflict_hint =
    "keep the lines that you want and delete the markers";

/// Throws Error at the first marker that a version control system left after a failed merge.
void reject_conflict_markers(std::string_view text, std::string_view file, const std::string& hint);

} // namespace lockstep
