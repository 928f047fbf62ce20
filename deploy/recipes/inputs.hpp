#pragma once

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/reporter.hpp"
#include "lockfiles/lock/lock.hpp"

#include <map>
#include <set>

namespace lockstep::deploy {

/// What the build of a container needs of the user's. Paths are relative to the project.
struct RecipeInputs {
    std::set<std::string> paths;         ///< files and folders that are copied whole
    std::set<std::string> package_files; ///< what is shipped of local packages
    /// Their symlinks, with the targets. These are made anew, since a copy would follow them.
    std::map<std::string, std::string> links;
    std::set<std::string> bare_folders; ///< their folders that hold no file
    std::set<std::string> variables;    ///< that addresses name
    std::set<std::string> secrets;      ///< those of them that stand for a secret
};

/// `tarball` is the name of lockstep's own. Throws Error for an input that a recipe cannot copy.
RecipeInputs recipe_inputs(const LockedTarget& target, const fs::path& project,
                           const std::string& tarball, Reporter& reporter);

Error recipe_refusal(const std::string& cause, const std::string& hint);

/// Whether a text has a character to which a recipe gives a meaning that no quoting takes away.
bool upsets_recipe(std::string_view path);

} // namespace lockstep::deploy
