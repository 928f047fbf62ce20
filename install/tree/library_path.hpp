#pragma once

#include "base/io/files.hpp"

namespace lockstep {

/// An `LD_LIBRARY_PATH` under which the tree's own libraries load: `inherited`, after those of the
/// tree's folders in which it would shadow one. Nothing is dropped, since a folder with a rival may
/// also hold the GPU's driver. `_unshadowed` in hook/variables.py is its twin.
std::string unshadowed_library_path(const fs::path& tree, const std::string& inherited);

} // namespace lockstep
