#pragma once

#include "install/plan/request.hpp"
#include "install/tree/directory_index.hpp"
#include "install/tree/verify.hpp"

namespace lockstep {

// A generation is a tree with two more files at its top: `.lockstep-lock`, the one-target lock
// that it was installed from, and `.lockstep-generation`, which is written last and says that it
// is complete. Like the tree, both depend only on the lock, the options and the path.

/// What `.lockstep-generation` holds.
struct GenerationRecord {
    Sha256 digest; ///< see generation_digest
    fs::path path; ///< the one that the files embed
    TreeOptions options;
    std::string python_stamp; ///< of the system interpreter, when it was examined
    bool has_python = false;
};

/// Covers everything but the path that decides a tree's bytes. The link mode does not.
Sha256 generation_digest(const LockedTarget& target, const TreeOptions& options);

/// The names and contents of the two files, in the order in which they are written.
std::vector<std::pair<std::string, std::string>> generation_files(const TreeRequest& request,
                                                                  bool has_python);
/// Adds the two files to a tree that build_tree has filled. They get their names only once the
/// whole tree is on the disk, so a tree that a power cut has damaged never counts as complete.
void mark_complete(const TreeRequest& request, const fs::path& tree);
/// Says that a folder holds nothing of the user's, until mark_complete.
void mark_scrap(const fs::path& folder);
bool is_scrap(const fs::path& folder);
/// Gives one of the two files, or the generation's folder, the time that it always has.
void set_generation_time(const fs::path& path);
bool has_generation_files(const fs::path& folder);

/// Nothing if the generation is absent or incomplete, or its record is damaged.
std::optional<GenerationRecord> read_generation_record(const fs::path& folder);
/// The section that a generation was installed from. Nothing if its copy is missing or damaged.
std::optional<LockedTarget> read_installed_target(const fs::path& folder);
bool lies_where_made(const fs::path& folder, const GenerationRecord& record);
/// A check in constant time: the generation lies where it was made and still has its interpreter.
bool seems_intact(const fs::path& folder, const GenerationRecord& record);
/// compare_with_directory_index, extended to lockstep's own files.
DirectoryChanges quick_check_generation(const fs::path& folder,
                                        LostBytecode bytecode = LostBytecode::counts);

/// verify_tree, extended to lockstep's own files, whose damage is a finding like any other. The
/// digest is absent if the tree's inventory is lost.
TreeReport verify_generation(const fs::path& folder, Reporter& reporter);

} // namespace lockstep
