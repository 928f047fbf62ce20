#pragma once

#include "cli/invocation.hpp"

namespace lockstep::cli {

/// The file that `--out` names. Throws Error if that is empty, or is a manifest or a lock.
fs::path out_file(const Invocation& invocation);

} // namespace lockstep::cli
