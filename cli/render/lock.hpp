#pragma once

#include "cli/frame/invocation.hpp"
#include "cli/render/alignment.hpp"
#include "project/manifest/change.hpp"

namespace lockstep::cli {

/// "numpy 2.3.1", or "pytorch 2.10.0 (conda)".
std::string package_label(const LockedPackage& package);

/// Tells the user, on stderr, what locking did: what changed, and a table of the targets.
void report_lock(Invocation& invocation, const LockOutcome& outcome,
                 Differences shown = Differences::new_ones);

/// The same facts for `--json`.
Json lock_summary(const LockOutcome& outcome);

/// What `--json` shows of every change to a manifest.
Json change_summary(const ChangeOutcome& outcome);

} // namespace lockstep::cli
