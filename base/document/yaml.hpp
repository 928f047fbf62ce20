#pragma once

#include "base/document/toml_value.hpp"

namespace lockstep {

/// Reads YAML into tables, arrays and strings that know their lines. A null is an empty table.
/// `file` must outlive the result. Throws Error for bad syntax, a repeated key,
/// and nesting or aliases beyond what any real file has.
TomlValue parse_yaml(std::string_view text, std::string_view file);

} // namespace lockstep
