#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

// An entry of `[pypi-pins]` or `[conda-pins]`: a version, or a table that also has hashes.

Pin read_pypi_pin(const TomlValue& value);
Pin read_conda_pin(const TomlValue& value);
TomlValue write_pin(const Pin& pin);

} // namespace lockstep
