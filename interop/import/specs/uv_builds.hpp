#pragma once

#include "interop/import/specs/reading.hpp"

// uv's settings for source builds, which pixi shares in part. They become `[build.NAME]`.

namespace lockstep::interop {

/// An entry of `dependency-metadata`: the normalised project, and what is said of it. Throws Error.
std::pair<std::string, DeclaredMetadata> uv_declared_metadata(const TomlValue& item);

/// Reads one member of the table that `heading` names, once the requests are in. Gives whether it
/// is such a setting, and has a counterpart.
bool read_uv_build_setting(SpecReading& reading, const std::string& heading,
                           const TomlValue& value);

} // namespace lockstep::interop
