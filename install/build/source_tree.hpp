#pragma once

#include "install/build/project_walk.hpp"
#include "install/tree.hpp"

#include <functional>

namespace lockstep {

/// Pins a git source by its `url` (`git+SCHEME://HOST/PATH[@REF]`): sets `commit`, unless it is
/// set, and then `file`, `sha256` and `size`.
void pin_git_source(LockedPackage& package, const PackageSupply& supply);

/// The folder that holds a source package's pyproject.toml or setup.py, to read only. An sdist or
/// a commit is fetched into the cache and checked against `sha256`; a local folder is itself.
/// Needs only the members of `package` that say where it comes from.
fs::path source_folder(const LockedPackage& package, const PackageSupply& supply);

/// Hands over a reproducible tar archive of a local folder's files.
void archive_local_folder(const fs::path& folder, const FolderView& view,
                          const std::function<void(std::string_view)>& sink);

/// Changes whenever a local folder of the section would give another wheel. All zeros, at no cost,
/// if there is none. `locate` is as PackageSources::locate.
Sha256 local_sources_digest(const LockedTarget& target,
                            const std::function<std::string(const std::string&)>& locate);

} // namespace lockstep
