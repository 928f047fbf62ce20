#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/table_members.hpp"
#include "packages/pypi/marker.hpp"

// uv, pixi and Pipenv write a request as a table, with nearly the same keys.

namespace lockstep::interop {

/// JSON has no comments, but people add lines that start with `#` or `//`. This blanks them.
std::string without_comment_lines(std::string_view json);
/// JSON as values that know their lines. `file` must outlive the result. Throws Error.
TomlValue parse_json_lines(std::string_view text, std::string_view file);

/// `keys` has them between spaces.
bool has_key_among(const TomlValue& value, std::string_view keys);

/// A path as a manifest must write it to tell it from a name.
std::string dotted_location(const std::string& written);

/// The repository, URL or path that the table names, as it can follow `@`, or "".
std::string address_in(const TomlValue& table);

/// The line of a requirements file for a table, or for a version alone. `name` may be empty if the
/// table has an address.
std::string requirement_line_of(const std::string& name, const TomlValue& entry,
                                const pypi::Marker& marker);

} // namespace lockstep::interop
