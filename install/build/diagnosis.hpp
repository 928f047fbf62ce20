#pragma once

#include "base/diagnostic.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

struct BuildFailure {
    std::optional<Diagnostic> cause; ///< if the log gives one away
    bool wants_history = false;      ///< the package looked for its git repository
};

/// The likely cause of a build that ended with `status`, from the end of its log.
BuildFailure diagnose_build(std::string_view log, int status, const LockedTarget& target,
                            const LockedPackage& package);

/// `[build.NAME]` as the target's manifest spells it; `below` is such as `.metadata`.
std::string build_heading(const LockedTarget& target, const LockedPackage& package,
                          std::string_view below = "");

/// A hint that ends with the manifest's lines, ready to paste.
std::string build_table_hint(const LockedTarget& target, const LockedPackage& package,
                             const std::string& purpose, const std::string& line);

} // namespace lockstep
