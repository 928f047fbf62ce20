#pragma once

#include "base/io/files.hpp"
#include "compare/diff/installed.hpp"

namespace lockstep {

/// Reads the records of a venv or conda environment that any tool made, and runs nothing in it.
/// Throws Error if the folder is neither.
diff::InstalledFiles read_installed_files(const fs::path& folder);

} // namespace lockstep
