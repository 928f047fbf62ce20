#pragma once

#include "project/lock/locking.hpp"

namespace lockstep {

/// Throws Error if the new lock replaces a file of the `earlier` one whose source now has other
/// bytes under that name, or does not have it at all. Either may mean that the source is another
/// than it was, so only `--upgrade-package` lets go of such a file. A package that is new to a
/// target is compared with what the other targets had.
void reject_changed_files(const Lock& lock, const Lock& earlier, const LockOptions& options,
                          const Project& project, const Session& session);

} // namespace lockstep
