#pragma once

// A project whose pyproject.toml is also a manifest. That file changes with every `add`, and its
// folder holds the lock, data and results, so less of either counts than of another local package.

#include "base/document/toml_value.hpp"
#include "base/io/files.hpp"

namespace lockstep {

/// The parts of a folder's pyproject.toml that a build may read: none of lockstep's, no dependency
/// group and no settings of linters. Nothing unless the file is a valid one with `[tool.lockstep]`.
std::optional<TomlValue> build_part_of_manifest(const fs::path& folder);
/// The same for the bytes of such a file.
std::optional<TomlValue> build_part_of_text(std::string_view bytes);

/// Whether the build of that project is sure to compile nothing.
bool is_pure_python(const fs::path& folder, const TomlValue& build_part);

} // namespace lockstep
