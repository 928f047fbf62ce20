#pragma once

#include "cli/invocation.hpp"
#include "project/locking.hpp"

namespace lockstep::cli {

/// `--no-build`, else `LOCKSTEP_NO_BUILD`.
bool no_build(const Invocation& invocation);

BuildHost build_host(const Invocation& invocation);

} // namespace lockstep::cli
