#pragma once

#include "base/document/toml_value.hpp"

namespace lockstep::interop {

/// Like TomlValue::parse, but an inline table may also span lines, hold comments and end with a
/// comma, as TOML 1.1 allows and pixi and uv accept. Its values get the line on which it starts.
TomlValue parse_newer_toml(std::string_view text, std::string_view file);

} // namespace lockstep::interop
