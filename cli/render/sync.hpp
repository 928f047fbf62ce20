#pragma once

#include "cli/frame/invocation.hpp"
#include "project/environment/sync.hpp"

namespace lockstep::cli {

/// Tells the user, on stderr, what a sync did.
void report_sync(Invocation& invocation, const SyncOutcome& outcome);
/// The same facts for `--json`.
Json sync_summary(const SyncOutcome& outcome);

/// "nothing to download", "2 packages (3.4 MB) downloaded".
std::string downloads_in_words(std::size_t packages, std::uint64_t bytes, bool dry_run);

} // namespace lockstep::cli
