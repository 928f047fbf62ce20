#pragma once

#include "base/io/sha256.hpp"
#include "install/plan/file_plan.hpp"
#include "install/store/folder.hpp"

#include <string>
#include <vector>

namespace lockstep {

/// What was put at one path of a tree.
struct InventoryEntry {
    std::string path;
    FoundEntry::Kind kind = FoundEntry::Kind::file;
    bool executable = false;
    std::uint64_t size = 0;
    Sha256 sha256; ///< of a file's bytes or a symlink's target
    /// Stands for those bytes in the tree's digest, and is the same under any prefix.
    Sha256 identity;
    std::string package;
};

/// Sorted by path.
using Inventory = std::vector<InventoryEntry>;

constexpr const char* inventory_name = ".lockstep-inventory";

/// Whether a path is no part of a tree unless its inventory lists it.
bool is_ignored(std::string_view path);
/// Whether a file that the inventory lacks is damage. A package's own cache is none.
bool counts_as_extra(std::string_view path);

/// The entry of a planned file, given the size and hash of what was written for it.
InventoryEntry inventory_entry(const FilePlan& plan, const PlannedFile& file, std::uint64_t size,
                               const Sha256& sha256);

/// Hashes what is at a path now. Its identity is its hash.
InventoryEntry examine(const Folder& tree, const FoundEntry& found);

/// Whether two entries have the same kind, bytes and executable bit.
bool same_state(const InventoryEntry& a, const InventoryEntry& b);

/// The digest that verify_tree gives for a tree that matches its inventory.
Sha256 intact_tree_digest(const Inventory& inventory);

std::string encode_inventory(const Inventory& inventory);
/// Throws Error for a damaged one.
Inventory decode_inventory(std::string_view bytes);
/// Throws Error if the tree's inventory is missing or damaged.
Inventory load_inventory(const fs::path& tree);

} // namespace lockstep
