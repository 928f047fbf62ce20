#pragma once

// What a prefix holds, and how that differs from what a sync is to install.

#include "base/variables.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/prefix.hpp"

namespace lockstep {

/// A prefix's current generation.
struct Installed {
    std::string generation;
    GenerationRecord record;
    fs::path tree;
};

/// Nothing unless it is complete. A copy in the prefix's place still tells the last options.
std::optional<Installed> find_installed(const Prefix& prefix);

/// Whether the interpreter of the last sync is unchanged, and is the one asked for.
bool keeps_python(const GenerationRecord& record, const std::string& asked,
                  const Variables& variables);

/// A package that was added, removed or exchanged. The pointers lead into the two sections.
struct InstalledChange {
    const LockedPackage* before = nullptr;
    const LockedPackage* after = nullptr;
};

/// The packages whose files differ between two sections, sorted by name.
std::vector<InstalledChange> installed_changes(const std::optional<LockedTarget>& before,
                                               const LockedTarget& after);

} // namespace lockstep
