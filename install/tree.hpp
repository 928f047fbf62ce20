#pragma once

#include "fetch/fetcher.hpp"
#include "lockfiles/lock/lock.hpp"

#include <set>

namespace lockstep {

enum class LinkMode { automatic, reflink, hardlink, copy };

/// A Python of the host's, for `interpreter = "system"`.
struct SystemPython {
    fs::path executable; ///< the base interpreter, never one inside a venv
    std::string version; ///< such as `3.12.1`
    bool free_threaded = false;
};

/// What decides a tree's bytes, besides the lock's section and the tree's path.
struct TreeOptions {
    bool compile = false;
    std::optional<SystemPython> system_python;
    bool slim = false; ///< leave out headers, static libraries, tests and terminfo
    /// See local_sources_digest. All zeros if the section has no local folder.
    Sha256 local_sources{};
};

struct TreeRequest {
    const LockedTarget& target;
    /// The absolute path that files embed. An image is built in one place and used in another.
    fs::path prefix;
    TreeOptions options;
    /// The symlink that leads to the tree and later to its successors; empty if there is none.
    fs::path link{};
};

/// Where packages come from and are kept.
struct PackageSupply {
    Cache cache;
    PackageSources& sources;
    bool offline = false;
    Reporter& reporter;
    Variables variables{}; ///< the user's, for link scripts and the Python that compiles
    /// The interpreter that builds source packages, for `interpreter = "system"`.
    std::optional<SystemPython> system_python{};
    bool no_build = false;   ///< refuse to run any package's code to build it
    bool for_others = false; ///< build local folders without their ignored files, as for an image
};

struct TreeSummary {
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
    LinkMode link_mode = LinkMode::automatic; ///< the one that was used
};

/// Fetches what the cache lacks or holds damaged, then fills the empty folder `destination` with
/// the environment: packages, records, entry points, bytecode and permitted link scripts. Link
/// scripts may record where they run, so they need `destination` to be the prefix.
TreeSummary build_tree(const TreeRequest& request, const fs::path& destination, LinkMode link_mode,
                       const PackageSupply& supply);

struct TreeProblem {
    enum class Kind { changed, missing, extra, edited };
    std::string path; ///< relative to the tree
    Kind kind = Kind::changed;
    std::string package; ///< the owner, if it has one
};

struct TreeReport {
    Sha256 digest; ///< of what was found; does not depend on the prefix
    std::uint64_t files = 0;
    std::vector<TreeProblem> problems; ///< sorted by path
    /// The packages that `lockstep edit` has opened. Their changed files count as `edited`.
    std::set<std::string> edited;
};

/// Hashes every file of a tree on all cores, against the inventory that build_tree left in it.
/// Needs no cache, lock or network. Ignores later bytecode, the start-up hook and the files named
/// `.lockstep-*` at the tree's top. Throws Error if the inventory itself is missing or damaged.
TreeReport verify_tree(const fs::path& tree, Reporter& reporter);

} // namespace lockstep
