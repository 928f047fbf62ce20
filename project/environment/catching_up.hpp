#pragma once

#include "project/environment/sync.hpp"

namespace lockstep {

/// After `add` or `remove` has saved the lock: syncs this machine's environment if there is one,
/// with its last options, and those of other groups that programs are using. Gives the outcome for
/// the first. Does nothing where that would build another project's source.
std::optional<SyncOutcome> catch_up_with_lock(const Project& project, const Session& session);

/// After a sync of the target at the `given` prefix, or at its own: syncs the environments of other
/// groups that programs are using, such as a Jupyter server that `run` started. Only warns of a
/// failure, since the prefix itself is as it was asked for.
void catch_up_other_groups(const Project& project, const fs::path& given, const std::string& target,
                           const Session& session);

} // namespace lockstep
