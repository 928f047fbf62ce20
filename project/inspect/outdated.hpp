#pragma once

#include "lockfiles/lock/lock.hpp"
#include "project/session.hpp"

namespace lockstep {

/// One thing that keeps a package from its newest release.
struct Hold {
    /// The more of the user's own doing, the earlier. `target` is a lack of files that fit it.
    enum class Reason { pin, request, exclude_newer, target, dependency, lock, unknown };

    Reason reason = Reason::unknown;
    std::string detail; ///< a sentence
};

/// As `outdated --json` names it.
std::string_view to_string(Hold::Reason reason);

struct OutdatedPackage {
    const LockedPackage* package = nullptr;
    PackageVersion newest;
    std::optional<PackageVersion> upgrade; ///< what `lock --upgrade-package` gives, if it is newer
    std::vector<Hold> holds;               ///< sorted by reason, and never empty
};

/// The packages of a section whose source has a newer release that is not yanked, in the lock's
/// order. Pre-releases count where the target takes them. Throws Error if a source cannot be asked.
std::vector<OutdatedPackage> outdated_packages(const LockedTarget& section, const Session& session);

} // namespace lockstep
