#pragma once

// Drafts in a folder of the user's, where no lock or prune looks after them. Their names tell
// which process made them, so that what a kill leaves can be told from work in progress.

#include "base/io/atomic.hpp"

namespace lockstep {

constexpr std::string_view draft_name_start = ".lockstep-draft-";

/// Sweeps `folder`, and gives a free path in it for an AtomicFile or an AtomicFolder.
fs::path new_draft_in(const fs::path& folder);

/// Removes the drafts of this host's processes that have ended, as far as it can.
void sweep_drafts(const fs::path& folder);

} // namespace lockstep
