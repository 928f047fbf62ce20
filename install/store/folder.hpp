#pragma once

#include "base/io/sha256.hpp"
#include "base/os/workers.hpp"

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// The store's files are read-only, since environments share them through hard links.
constexpr unsigned file_mode(bool executable) {
    return executable ? 0555 : 0444;
}

/// A copy that belongs to one tree alone is writable by its owner.
constexpr unsigned private_file_mode(bool executable) {
    return file_mode(executable) | 0200;
}

/// An open folder, below which everything is named by relative paths.
class Folder {
public:
    explicit Folder(fs::path path);

    const fs::path& path() const { return path_; }
    int descriptor() const { return descriptor_.get(); }
    /// Throws the Error for `errno`, such as "cannot <action> `<path>`".
    [[noreturn]] void fail(std::string_view action, std::string_view relative) const;
    /// Hands a file's contents to `sink` in pieces of bounded size.
    void read(const std::string& relative, const ByteSink& sink) const;
    FileIdentity identify(const std::string& relative) const {
        return lockstep::identify([&](const ByteSink& sink) { read(relative, sink); });
    }

private:
    fs::path path_;
    Descriptor descriptor_;
};

/// What the `...at` system calls take.
struct PathAt {
    int folder;
    const char* name;
};

/// Sets the time of a file, folder or symlink. False, with `errno` set, if that fails.
bool try_set_time(PathAt place, std::int64_t modified);

/// Keeps the folder of the last path open, so that for sorted paths the kernel, or a file server,
/// looks up only last names.
class FolderCursor {
public:
    explicit FolderCursor(const Folder& root) : root_(root) {}

    /// Valid until the next call, and while `path` lives.
    PathAt at(const std::string& path);

private:
    const Folder& root_;
    std::string open_path_;
    Descriptor open_;
};

/// A folder in which things get the same modes whatever the umask; its own mode decides who may
/// enter. New folders keep an inherited set-group-ID bit, on which clusters' group quotas depend.
class OutputFolder : public Folder {
public:
    explicit OutputFolder(fs::path path);

    /// Makes one folder. False, with `errno` set, if that fails; one that exists is no failure.
    bool try_make_folder(const std::string& relative) const;
    /// Opens a new file to write. Holds -1, with `errno` set, if that fails.
    Descriptor try_create(PathAt place, unsigned mode) const;
    void write(const Descriptor& file, std::string_view data, std::string_view relative) const;
    /// Sets the time of a written file and closes it.
    void finish(Descriptor file, std::int64_t modified, std::string_view relative) const;
    /// Sets the time of a file, folder or symlink.
    void set_time(PathAt place, std::int64_t modified, std::string_view relative) const;

private:
    unsigned folder_mode_ = 0755;
    bool masked_ = false;
};

struct FoundEntry {
    enum class Kind : std::uint8_t { file, symlink, folder, special };
    std::string path;
    Kind kind = Kind::file;
};

/// What list_tree does with an entry.
struct EntryChoice {
    bool is_listed = true;
    bool is_entered = true; ///< if it is a folder
};

/// Everything below a folder, sorted by path, read on all cores. Follows no symlink.
/// `choose`, if given, is called from many threads.
std::vector<FoundEntry> list_tree(const Folder& root,
                                  const std::function<EntryChoice(const FoundEntry&)>& choose = {});

} // namespace lockstep
