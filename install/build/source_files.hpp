#pragma once

#include "install/build/project_walk.hpp"
#include "install/store/store.hpp"
#include "install/store/unpack.hpp"
#include "install/tree.hpp"

namespace lockstep {

using Locate = std::function<std::string(const std::string&)>;

/// Fills the staging folder from a zip or a tar archive, under the limits for packages. Unlike a
/// package's, its symlinks that stay inside it are made in the store, so that it can be read there.
PackageContents unpack_source(const UnpackJob& job);

bool folder_holds(const fs::path& folder, const std::string& name);

/// The folder of a `path` package, without its subdirectory. Throws Error if there is none.
fs::path local_folder(const LockedPackage& package, const Locate& locate);

/// The project's folder within a source's top folder. Throws Error if it is absent or outside.
fs::path project_folder(const fs::path& top, const LockedPackage& package);

bool is_editable(const LockedTarget& target, const LockedPackage& package);

/// The package's `[build.NAME] include`.
std::vector<std::string> included_paths(const LockedTarget& target, const LockedPackage& package);

/// Changes whenever the folder would give another wheel. An editable one reads its Python files in
/// place, so only their names count.
Sha256 local_folder_digest(const fs::path& folder, const FolderView& view, bool editable);

/// The names, sizes and times of the compiled libraries in a project's folder.
std::string extensions_in_place(const fs::path& folder);

/// Makes the new folder `to` a writable copy of the files that archive_local_folder would take.
void copy_local_folder(const fs::path& from, const FolderView& view, const fs::path& to);

/// Makes the new folder `to` a writable copy of a source's top folder. `view` is for a local one.
void copy_source(const LockedPackage& package, const FolderView& view, const PackageSupply& supply,
                 const fs::path& to);

} // namespace lockstep
