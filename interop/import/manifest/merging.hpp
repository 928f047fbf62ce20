#pragma once

#include "interop/import/import.hpp"

namespace lockstep::interop {

struct MergedManifest {
    std::string bytes;
    std::vector<std::string> replaced; ///< each as "`a==1` with `a==2`", without passwords
};

/// Adds an import, whose relative paths start at the project, to a manifest's bytes, and keeps
/// their comments and order. A second merge changes nothing. `file` names the manifest in errors.
MergedManifest merge_import(std::string_view bytes, const std::string& file, const Import& import);

} // namespace lockstep::interop
