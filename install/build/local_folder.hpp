#pragma once

#include "base/url.hpp"
#include "fetch/fetcher.hpp"
#include "install/build/project_walk.hpp"
#include "lockfiles/lock/package.hpp"

namespace lockstep {

/// As PackageSources::locate.
using Locate = std::function<Url(const std::string&)>;

/// The folder of a `path` package, without its subdirectory. Throws Error if there is none.
fs::path local_folder(const LockedPackage& package, const Locate& locate);
inline fs::path local_folder(const LockedPackage& package, PackageSources& sources) {
    return local_folder(package, [&](const std::string& url) { return sources.locate(url); });
}

/// Changes whenever the folder would give another wheel. An editable one reads its Python files in
/// place, so only their names count.
Sha256 local_folder_digest(const fs::path& folder, const FolderView& view, bool editable);

/// The names, sizes and times of the compiled libraries in a project's folder.
std::string extensions_in_place(const fs::path& folder);

/// Makes the new folder `to` a writable copy of the files that archive_local_folder would take.
void copy_local_folder(const fs::path& from, const FolderView& view, const fs::path& to);

/// Hands over a reproducible tar archive of a local folder's files.
void archive_local_folder(const fs::path& folder, const FolderView& view, const ByteSink& sink);

} // namespace lockstep
