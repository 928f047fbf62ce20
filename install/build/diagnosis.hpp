#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

struct Diagnosis {
    std::string cause; ///< empty if the log gives none away
    std::string hint;
    bool wants_history = false; ///< the package looked for its git repository
};

/// The likely cause of a build that ended with `status`, from the end of its log.
Diagnosis diagnose_build(std::string_view log, int status, const LockedTarget& target,
                         const LockedPackage& package);

/// A hint that ends with the manifest's lines, ready to paste.
std::string build_table_hint(const LockedPackage& package, const std::string& purpose,
                             const std::string& line);

} // namespace lockstep
