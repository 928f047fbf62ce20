#pragma once

// The start-up hook is the Python in hook/. It lies in every generation's site-packages, outside
// the inventory, so it has no part in `verify`'s digest and a newer lockstep can replace it. So
// do the scripts that stand in for pip.

#include "install/environment/prefix.hpp"
#include "install/tree/activation.hpp"
#include "install/tree/inventory.hpp"

namespace lockstep {

/// Gives a generation, whose files are now at `tree`, the hook and all that it reads and writes.
/// Needs the prefix's lock.
void write_startup_files(const Prefix& prefix, const std::string& generation,
                         const TreeRequest& request, const fs::path& tree,
                         const PackageSupply& supply);
/// Whether a published generation has all of those, as this release writes them.
bool has_startup_files(const Prefix& prefix, const std::string& generation,
                       const TreeRequest& request);

/// Gives a copy of a generation, at `tree`, the generation's hook.
void write_hook_sources(const std::string& generation, const TreeRequest& request,
                        const fs::path& tree);
/// Gives a generation in a single file the scripts that keep a shell from another Python's pip.
void write_pip_scripts(const TreeRequest& request, const fs::path& tree);

/// Paths and texts. An image has no generations, so its hook only keeps strict numerics.
std::vector<std::pair<std::string, std::string>> image_hook_files(const TreeRequest& request);

/// Of the hook's code. Its bytecode lies under this hash in the store.
Sha256 startup_hook_digest();

/// A line for each Python source that a generation shares through a hard link: its path, a tab,
/// then the start of its SHA-256, its inode and its package.
fs::path shared_sources_file(const Prefix& prefix, const std::string& generation);
/// Writes that file. `sources` is the tree's inventory, or at least its Python files.
void list_shared_sources(const Prefix& prefix, const std::string& generation, const fs::path& tree,
                         Inventory sources);

/// Tells the hook, through a variable among the `changes`, that `[variables]` has been applied.
void stamp_variables(const TargetSpec& spec, const fs::path& prefix, VariableChanges& changes);

} // namespace lockstep
