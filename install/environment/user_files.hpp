#pragma once

#include "install/environment/prefix.hpp"

#include <ctime>

namespace lockstep {

/// What lockstep did not write in a generation that it has taken out: new files and folders, and
/// installed files that were changed. Bytecode does not count. The paths are relative and sorted,
/// and a folder stands for all that is in it.
///
/// A file of the right size is hashed only if it was changed at or after `installed`. `successor`
/// is the current generation: a change that was carried over to it is not listed.
std::vector<std::string> user_files_in(const fs::path& tree, std::time_t installed,
                                       const fs::path& successor);

/// Moves these paths of a tree to a new folder, named after `name`, in `kept` beside the prefix.
/// Gives that folder.
fs::path keep_user_files(const Prefix& prefix, const fs::path& tree,
                         const std::vector<std::string>& paths, const std::string& name);

} // namespace lockstep
