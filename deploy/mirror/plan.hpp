#pragma once

#include "deploy/mirror/catalog.hpp"
#include "deploy/mirror/mirror.hpp"

namespace lockstep::deploy {

struct WantedFile : NeededPackage {
    std::string path;
    CatalogEntry entry; ///< without what only the file itself can tell
};

/// What some targets need of a mirror.
struct MirrorPlan {
    std::map<std::string, WantedFile> files; ///< by path
    /// Those that need a page even without files, since locking asks every source of a target.
    std::set<std::string> folders;
    std::map<std::string, std::string> sources; ///< as in MirrorSummary
    std::set<std::string> left_out;
};

/// Throws Error if two different files need one path.
MirrorPlan plan_mirror(const std::vector<SuppliedTarget>& targets);

} // namespace lockstep::deploy
