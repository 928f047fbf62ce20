#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/specs/reading.hpp"

namespace lockstep::interop {

/// Asks for the project of a pyproject.toml itself, editable, if its own tool would install it.
/// `own_name` is normalised, or "" if it has none.
void add_project_itself(SpecReading& reading, const TomlValue& document,
                        const std::string& own_name);

} // namespace lockstep::interop
