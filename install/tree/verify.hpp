#pragma once

#include "base/io/sha256.hpp"
#include "base/reporter.hpp"

#include <set>

namespace lockstep {

struct TreeProblem {
    enum class Kind { changed, missing, extra, edited };
    std::string path; ///< relative to the tree
    Kind kind = Kind::changed;
    std::string package; ///< the owner, if it has one
};

struct TreeReport {
    /// Of what was found, whatever the prefix. Nothing if the inventory is lost.
    std::optional<Sha256> digest;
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
