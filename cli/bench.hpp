#pragma once

#include "cli/environments.hpp"

namespace lockstep::cli {

/// `sync --check`: has torch compute on the target's device, and tells the user. Gives what
/// `--json` shows of it, where `passed` says whether the results were right.
Json check_torch(Invocation& invocation, const Environment& environment);

} // namespace lockstep::cli
