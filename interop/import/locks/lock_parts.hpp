#pragma once

#include "interop/import/locks/foreign_lock.hpp"

namespace lockstep::interop::locks {

/// The extras and groups of a lock, and which of them `scope` takes.
std::vector<OptionalPart> extras_and_groups(const ForeignLock& lock, const ImportScope& scope);

/// The environments of a pixi.lock beside that of `scope`. The lock does not record solve groups,
/// so one has an obstacle unless its packages go with those of all before it, on every target.
/// Those that `scope` names as groups come first.
std::vector<OptionalPart> other_environments(const ForeignLock& lock, const ImportScope& scope);

} // namespace lockstep::interop::locks
