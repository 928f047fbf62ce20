#pragma once

// The library install/ turns a section of a lock into an environment on disk. Its folders, each of
// which uses only those before it:
//
//   store/        downloads each locked file and unpacks it into the cache, by hash: StoredPackage
//   plan/         decides every file of a tree, and writes nothing: TreeRequest to FilePlan
//   tree/         carries a plan out, with bytecode and link scripts; lists the result in an
//                 Inventory, verifies a tree against that, and works out a tree's variables
//   build/        builds a source package's wheel by its BuildRecipe, in a tree of its own;
//                 build_tree joins all the steps so far
//   environment/  a Prefix is a symlink to one of several generations, each a complete tree: who
//                 uses which, when one goes, edits, and the hook that runs when Python starts
//   node/         copies of generations on the disk of the machine that runs them
//
// An install thus runs install_environment, build_tree, store_packages, a build for each source
// package, plan_files, Linker, mark_complete and Prefix::switch_to. A PackageSupply goes along
// throughout, with the cache, the sources and the reporter. deploy/image follows the same FilePlan
// into an archive.
//
// A store entry and a generation are both made aside and renamed, so a kill at any point leaves the
// last environment whole. Link scripts need the final path, so their generation is built there, and
// counts only once it is marked complete. No tree depends on the time, the cache or the host.

#include "install/environment/bytecode_file.hpp"
#include "install/environment/prefix.hpp"

#include <set>

namespace lockstep {

struct InstallRequest {
    const LockedTarget& target;
    Prefix prefix;
    TreeOptions options;
    /// Unless it is `automatic`, a generation that was made in another way is made again.
    LinkMode link_mode = LinkMode::automatic;
    /// Hash the current generation too before trusting it.
    bool repair = false;
    /// Packages that are open for editing and are to be as locked again.
    std::set<std::string> ended_edits{};
    /// The options by which the target's groups were chosen; nothing for a repair.
    std::optional<std::string> group_options{};
    /// Whether those are to be the prefix's own. If not, the install goes to `Prefix::for_groups`.
    bool sets_groups = false;
    /// If there is any, the generation gets its bytecode file on any file system.
    GivenBytecode bytecode{};
    /// Whether a generation on a shared file system gets its start file.
    bool stages = true;
    /// If there is one, it fills the generation's folder in place of build_tree.
    std::function<TreeSummary(const TreeRequest&, const fs::path&)> fill{};
};

struct InstallOutcome {
    enum class Action {
        none, ///< another run had done it
        built,
        restored, ///< a kept generation was checked and made current again
    };

    Action action = Action::none;
    fs::path folder;
    std::optional<LockedTarget> replaced; ///< what the prefix held before
    TreeSummary summary;
};

/// Gives a generation the files that speed its starts, if it should
/// have them and lacks them. Needs the prefix's lock.
void provide_derived_files(const BytecodeFileRequest& request, bool stages,
                           const PackageSupply& supply);
bool lacks_derived_files(const BytecodeFileRequest& request, bool stages);

/// Makes the prefix lead to a complete generation for the request. Whenever it fails or is killed,
/// the prefix leads to a complete generation or, as before the first install, is absent.
///
/// A damaged generation cannot be rebuilt while it is in use, nor under another name, which its
/// files would embed. So a spare one takes over until the proper name is free. Old
/// generations stay until collect_generations.
InstallOutcome install_environment(const InstallRequest& request, const PackageSupply& supply);

} // namespace lockstep
