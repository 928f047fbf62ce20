#pragma once

#include "lockfiles/target_spec.hpp"
#include "platforms/toml_value.hpp"

namespace lockstep {

/// Reads one `[build.NAME]`. Throws a located Error.
BuildSettings read_build_settings(const TomlValue& table);
/// The normal form, without defaults.
TomlValue write_build_settings(const BuildSettings& settings);
std::vector<std::string> build_setting_keys();

} // namespace lockstep
