#pragma once

#include "lockfiles/target_spec.hpp"

namespace lockstep {

struct Manifest {
    std::vector<TargetSpec> targets; ///< sorted by name, and never empty
    TargetSpec shared;               ///< the top-level settings alone

    /// Null if there is no such target.
    const TargetSpec* find(std::string_view name) const;
};

/// Reads a manifest as saved by any editor. Throws Error with `file` and the line.
Manifest parse_manifest(std::string_view bytes, const std::string& file);

} // namespace lockstep
