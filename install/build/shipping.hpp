#pragma once

#include "install/build/project_walk.hpp"
#include "install/store/supply.hpp"

namespace lockstep {

/// A `path` package, and the section that holds it.
struct LocalPackage {
    const LockedTarget* target = nullptr;
    const LockedPackage* package = nullptr;
};

/// The section's `path` packages, with those that only builds need.
std::vector<LocalPackage> local_packages(const LockedTarget& target);

/// The section with a built copy in place of each editable package, as a container holds it.
LockedTarget without_editables(LockedTarget target);

/// What a pack, an image or a recipe takes of `folder`, from which all of `packages` come. Throws
/// Error, with the line that includes them, if that would lack files that a build at home uses as
/// code. Names the other ignored files that such a build sees.
FolderView shipped_view(const fs::path& folder, const std::vector<LocalPackage>& packages,
                        Reporter& reporter);

/// For a folder whose own files travel, and not only its wheel. If its pyproject.toml is a
/// manifest, throws Error for a login that this spells out, and for data or checkpoints that would
/// go along.
void check_travelling_project(const fs::path& folder, const LocalPackage& local,
                              const FolderView& view);

/// A hint that ends with the package's `include` line, with `entries` added.
std::string include_hint(const LocalPackage& local, const std::string& purpose,
                         const std::vector<std::string>& entries);

} // namespace lockstep
