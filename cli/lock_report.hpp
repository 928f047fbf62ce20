#pragma once

#include "cli/invocation.hpp"
#include "project/locking.hpp"

namespace lockstep::cli {

/// Tells the user, on stderr, what locking did: what changed, and a table of the targets.
void report_lock(Invocation& invocation, const LockOutcome& outcome);

/// The same facts for `--json`.
Json lock_summary(const LockOutcome& outcome);

} // namespace lockstep::cli
