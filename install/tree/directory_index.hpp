#pragma once

#include "base/io/files.hpp"

#include <string>
#include <vector>

namespace lockstep {

struct InventoryEntry;

// The directory index of a tree gives the names in each of its folders. A folder keeps the time
// that the install gave it until a name in it comes or goes, so only folders with another time are
// read.

constexpr const char* directory_index_name = ".lockstep-outline";

struct IndexedFolder {
    std::string_view path;
    std::string_view names; ///< each followed by a slash
};

/// `folders` is sorted, and holds every folder but the top.
std::string encode_directory_index(const std::vector<InventoryEntry>& inventory,
                                   const std::vector<std::string>& folders);
/// The result points into `bytes`. Throws Error for a damaged directory index.
std::vector<IndexedFolder> decode_directory_index(std::string_view bytes);
bool has_sound_directory_index(const fs::path& tree);

/// Sorted paths, relative to the tree. A folder stands for all that is in it.
struct DirectoryChanges {
    std::vector<std::string> missing;
    std::vector<std::string> extra;
};

/// Python makes its bytecode again, so the loss of that keeps no program from starting.
enum class LostBytecode { counts, is_ignored };

/// What has come and gone since the install, at the cost of one `stat` for each folder. Does not
/// notice a change within a file. A damaged directory index counts as missing.
DirectoryChanges compare_with_directory_index(const fs::path& tree, LostBytecode bytecode);

} // namespace lockstep
