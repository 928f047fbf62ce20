#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// A package that was added, removed or exchanged. The pointers lead into the two sections.
struct InstalledChange {
    const LockedPackage* before = nullptr;
    const LockedPackage* after = nullptr;
};

/// The packages whose files differ between two sections, sorted by name.
std::vector<InstalledChange> installed_changes(const std::optional<LockedTarget>& before,
                                               const LockedTarget& after);

} // namespace lockstep
