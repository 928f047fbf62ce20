#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/manifest/manifest.hpp"

namespace lockstep {

/// The shared `[slurm]` with a target's own keys over it. Either may be null. Throws Error.
JobSettings read_job_settings(const TomlValue* shared, const TomlValue* own);

} // namespace lockstep
