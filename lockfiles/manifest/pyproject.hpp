#pragma once

#include "base/document/toml_value.hpp"

namespace lockstep {

/// Whether a pyproject.toml is a manifest. One that is not valid TOML is judged by its headings, so
/// that its fault is reported if it is one, and passed over if it is not.
bool has_lockstep_table(std::string_view bytes);

/// `[tool.lockstep]`, as the document that a lockstep.toml would be. Throws a located Error.
TomlValue lockstep_table(const TomlValue& document);

} // namespace lockstep
