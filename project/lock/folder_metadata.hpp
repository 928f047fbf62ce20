#pragma once

#include "base/io/files.hpp"
#include "install/build/local_folder.hpp"
#include "lockfiles/lock/lock.hpp"
#include "packages/pypi/metadata.hpp"

#include <functional>

namespace lockstep {

/// What a project's files say of it, without running anything.
struct StaticMetadata {
    std::string name;                     ///< normalised; empty if they do not say
    std::optional<pypi::Version> version; ///< nothing if they do not say
    /// Nothing unless every build is bound to give this. Without a `version`, its own is 0.
    std::optional<pypi::Metadata> metadata;
};

/// Reads an sdist's PKG-INFO (PEP 643). A text that is invalid says nothing.
StaticMetadata read_pkg_info(std::string_view text);
/// Whether an sdist's metadata binds the wheels that are built from it.
bool is_binding(const pypi::Metadata& metadata);
/// Reads the `[project]` table of a pyproject.toml (PEP 621). Throws Error if it is not TOML.
StaticMetadata read_project_table(std::string_view text, const std::string& file);
/// Reads both files, as far as a folder has them. Only in an sdist is PKG-INFO sure to be current.
StaticMetadata read_static_metadata(const fs::path& folder, bool is_sdist);

/// A normal form, to compare or to hash.
std::string metadata_text(const pypi::Metadata& metadata);

/// Covers static metadata and `[build-system]`, and else the files that metadata usually comes
/// from.
/// Of the project itself, it leaves out the lists of requirements, which the manifest covers.
Sha256 metadata_digest_of(const LockedPackage& package, const fs::path& folder);

/// For the project itself, if its pyproject.toml is the manifest and lists its dependencies: its
/// metadata without those, since they are requests, which a target may replace or drop. Nothing for
/// any other package.
std::optional<pypi::Metadata> metadata_of_own_project(const LockedPackage& package,
                                                      const fs::path& folder,
                                                      const pypi::Version& version);

/// Whether an edit of a manifest changes what a lock reads of the project itself, in its folder.
bool edit_changes_own_project(std::string_view before, std::string_view after);

/// A phrase for each local folder among the packages and their build environments whose metadata
/// is no longer what was locked. `locate` is as PackageSources::locate. A folder that only another
/// machine has is passed over.
std::vector<std::string> changed_folders(const std::vector<LockedPackage>& packages,
                                         const Locate& locate);

} // namespace lockstep
