#pragma once

#include "lockfiles/manifest.hpp"
#include "platforms/toml_value.hpp"

namespace lockstep {

/// The shared `[slurm]` with a target's own keys over it. Either may be null. Throws Error.
JobSettings read_job_settings(const TomlValue* shared, const TomlValue* own);

} // namespace lockstep
