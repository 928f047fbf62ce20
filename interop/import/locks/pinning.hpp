#pragma once

#include "interop/import/locks/foreign_lock.hpp"

#include <set>

// The pins that an import makes of a lock's entries.

namespace lockstep::interop::locks {

bool can_be_pinned(const LockEntry& entry);
Pin pin_of(const LockEntry& entry);
/// The table of `settings` that the entry's pin belongs in.
auto& pins_for(const LockEntry& entry, auto& settings) {
    return entry.is_conda() ? settings.conda_pins : settings.pypi_pins;
}

/// A pin for each name that has one version in the whole lock, with the hashes of all its files.
ImportedSettings pins_without_forks(const ForeignLock& lock);

/// Adds notes on the entries of which a finished import keeps nothing. `chosen` are those that it
/// installs unasked.
void remark_on_unpinned(const ForeignLock& lock, const ImportScope& scope,
                        const std::set<const LockEntry*>& chosen, Import& import);

} // namespace lockstep::interop::locks
