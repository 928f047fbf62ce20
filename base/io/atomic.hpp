#pragma once

// Writing aside and then renaming, so that readers see all of a file or folder or none of it.
//
// What is being written is a draft. The caller names it, on the file system of its final path, and
// so decides who removes it after a kill: the holder of a lock on the draft's folder, a prune of
// the cache, or the sweeper in base/os/drafts.hpp.

#include "base/io/files.hpp"

namespace lockstep {

/// A new file that is removed unless it is committed.
class AtomicFile {
public:
    /// Creates `draft`, which must not exist. Failures name `shown` in its place, if that is given.
    explicit AtomicFile(const fs::path& draft, const fs::path& shown = {}, unsigned mode = 0666);
    AtomicFile(const AtomicFile&) = delete;
    AtomicFile& operator=(const AtomicFile&) = delete;
    ~AtomicFile();

    const fs::path& draft() const { return draft_; }
    /// Open to read and write, until `commit`.
    const File& file() const { return file_; }
    void write(std::string_view bytes) const { file_.write(bytes); }
    /// Empties the file, so that writing starts again.
    void restart() const;
    /// Ends the writing early, so that one flush of the file system can serve several drafts.
    void close() { file_.close(); }
    /// As commit_file. A draft that was closed cannot be flushed here.
    void commit(const fs::path& path, Durability durability = Durability::cached);

private:
    fs::path draft_;
    File file_;
    bool committed_ = false;
};

/// A folder that is removed, with all in it, unless it is committed. The caller creates it.
class AtomicFolder {
public:
    explicit AtomicFolder(fs::path draft) : draft_(std::move(draft)) {}
    AtomicFolder(const AtomicFolder&) = delete;
    AtomicFolder& operator=(const AtomicFolder&) = delete;
    ~AtomicFolder() { try_remove_tree(draft_); }

    const fs::path& draft() const { return draft_; }
    /// Renames the draft to `path`, which must be absent or an empty folder. Flushes nothing.
    void commit(const fs::path& path) const;

private:
    fs::path draft_;
};

/// Closes `file`, which is open on `draft`, and renames it to `path`, whose folders are made if
/// need be. For a draft that another program wrote; AtomicFile serves for the rest.
void commit_file(File file, const fs::path& draft, const fs::path& path, Durability durability);

/// Makes `path` a symlink to `target` in one step, by way of `draft`, which must not exist.
void replace_symlink(const fs::path& path, const std::string& target, const fs::path& draft);

} // namespace lockstep
