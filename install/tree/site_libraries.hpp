#pragma once

#include "base/io/files.hpp"
#include "base/variables.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// A file by which the site's copy of a provided package is known.
struct SiteFile {
    const ProvidedPackage* package = nullptr;
    fs::path path;
    /// Whether it is a library that the loader finds only with its folder on `LD_LIBRARY_PATH`.
    bool needs_library_path = false;
};

/// The libraries of the target's provided packages, or a package's program if it has none, for a
/// program with these variables. They are looked for on `LD_LIBRARY_PATH`, in the installations
/// that modules name in other ways, and among the system's. Throws Error if one is missing.
std::vector<SiteFile> find_site_files(const LockedTarget& target, const Variables& variables);

/// `LD_LIBRARY_PATH` with the folders of those files, under which the tree's own libraries still
/// load.
std::string library_path_with(const std::vector<SiteFile>& files, const fs::path& tree,
                              const std::string& path);

} // namespace lockstep
