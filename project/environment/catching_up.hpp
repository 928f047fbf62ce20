#pragma once

#include "project/environment/sync.hpp"

namespace lockstep {

/// After `add` or `remove` has saved the lock: syncs this machine's environment if there is one,
/// with its last options, and those of other groups that programs are using. Gives the outcome for
/// the first. Does nothing where that would build another project's source.
std::optional<SyncOutcome> catch_up_with_lock(const Project& project, const Session& session);

} // namespace lockstep
