#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// Reads one `[build.NAME]`. Throws a located Error.
BuildSettings read_build_settings(const TomlValue& table);
/// The normal form, without defaults.
TomlValue write_build_settings(const BuildSettings& settings);
std::vector<std::string> build_setting_keys();

} // namespace lockstep
