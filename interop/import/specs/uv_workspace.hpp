#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/specs/reading.hpp"

namespace lockstep::interop {

/// `read_uv_settings` for a whole pyproject.toml, together with the other local projects that uv
/// would read: its workspace, and the folders that it depends on. Members become editable paths.
/// Wherever such a project has a source for a dependency, that becomes a request, since the
/// project's metadata has only the name, and an index may have a stranger's package of that name.
void read_uv_project(SpecReading& reading, const TomlValue& document,
                     const std::vector<std::string>& extras,
                     const std::vector<std::string>& groups);

} // namespace lockstep::interop
