#pragma once

#include "install/build/local_folder.hpp"
#include "install/store/supply.hpp"

namespace lockstep {

/// Pins a git source by its `url` (`git+SCHEME://HOST/PATH[@REF]`): sets `commit`, unless it is
/// set, and then `file`, unless that is set and of the right kind.
void pin_git_source(LockedPackage& package, bool with_lfs_files, const PackageSupply& supply);

/// An sdist or a commit in the store, which is fetched if need be.
StoredPackage stored_source(const LockedPackage& package, const PackageSupply& supply);

enum class FileTimes { archived, present };
/// Makes the new folder `to` a writable copy of its top folder.
void copy_stored_source(const StoredPackage& source, const fs::path& to, FileTimes times);

/// The folder that holds a source package's pyproject.toml or setup.py, to read only. An sdist or
/// a commit is fetched into the cache and checked against `sha256`; a local folder is itself.
/// Needs only the members of `package` that say where it comes from.
fs::path source_folder(const LockedPackage& package, const PackageSupply& supply);

/// The project's folder within a source's top folder. Throws Error if it is absent or outside.
fs::path project_folder(const fs::path& top, const LockedPackage& package);

/// Makes the new folder `to` a writable copy of a source's top folder. `view` is for a local one.
void copy_source(const LockedPackage& package, const FolderView& view, const PackageSupply& supply,
                 const fs::path& to);

/// Changes whenever a local folder or a checkout of the section would give another wheel. Nothing,
/// at no cost, if there is none.
std::optional<Sha256> local_sources_digest(const LockedTarget& target, const Locate& locate);

} // namespace lockstep
