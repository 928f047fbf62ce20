#pragma once

// A generation's start file holds the small files that its Python may import or load, so that a
// job's node gets them in one read; see install/node/partial_copy.hpp. It lies at the tree's top,
// outside the inventory, and only on a shared file system.
//
// It is a row of documents in the form of base/io/binary.hpp, each after its size in 8 bytes. The
// first has the generation's digest and its symlinks. Each further one lists some files with their
// times, and then has their bytes as one zstd frame. A size of 0 ends the row.

#include "install/environment/prefix.hpp"
#include "install/tree/inventory.hpp"

#include <map>
#include <mutex>

namespace lockstep {

inline constexpr const char* start_file_name = ".lockstep-start";

/// A larger file is as quick to read on its own, and would only fill the user's quota.
inline constexpr std::uint64_t largest_start_member = std::uint64_t{16} << 20;

/// Whether the file is one that the start file holds. `site` is the tree's site-packages.
bool belongs_in_start_file(const InventoryEntry& entry, std::string_view site);

/// Whether the tree should have the file, and has none that looks as it was written.
bool lacks_start_file(const TreeRequest& request, const fs::path& tree);
/// Writes the file in one step. Jobs run without it, so a failure is only reported. Needs the
/// prefix's lock.
void write_start_file(const Prefix& prefix, const TreeRequest& request, const fs::path& tree,
                      Reporter& reporter);
/// Reads every byte. An absent file is not damaged.
bool has_damaged_start_file(const fs::path& tree, const Sha256& digest);

/// Reads a start file from front to back. Throws Error for any damage.
class StartFile {
public:
    StartFile(const fs::path& tree, const Sha256& digest);

    /// The target of each symlink of the tree.
    const std::map<std::string, std::string>& symlinks() const { return symlinks_; }

    using Visit =
        std::function<void(const std::string& path, std::int64_t modified, std::string_view bytes)>;
    /// Visits the next few files; false at the end. May be called from many threads.
    bool visit_next(const Visit& visit);

private:
    std::string next_document();

    FileBytes bytes_;
    std::uint64_t size_;
    std::uint64_t position_ = 0;
    bool has_ended_ = false;
    std::mutex mutex_;
    std::map<std::string, std::string> symlinks_;
};

} // namespace lockstep
