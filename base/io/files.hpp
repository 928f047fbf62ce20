#pragma once

#include "base/error.hpp"

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace lockstep {

namespace fs = std::filesystem;

/// The failure of a system call: "cannot VERB `PATH`".
Error file_failure(std::string_view verb, const fs::path& path, int error_number = errno);

/// Owns a file descriptor, or -1.
class Descriptor {
public:
    explicit Descriptor(int value = -1) : value_(value) {}
    Descriptor(Descriptor&& other) noexcept : value_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept;
    /// Leaves `errno` as it is.
    ~Descriptor();

    int get() const { return value_; }
    int release() { return std::exchange(value_, -1); }
    explicit operator bool() const { return value_ >= 0; }

private:
    int value_;
};

/// An open file. Every failure is an Error that names the path.
class File {
public:
    /// `flags` are those of open(2); O_CLOEXEC is added.
    File(fs::path path, int flags, unsigned mode = 0666);
    static File open_to_read(const fs::path& path);
    /// `path` serves only to name the file in failures.
    File(fs::path path, Descriptor open) : path_(std::move(path)), descriptor_(std::move(open)) {}

    int descriptor() const { return descriptor_.get(); }
    const fs::path& path() const { return path_; }
    std::uint64_t size() const;
    /// Fills the buffer unless the file ends first, and gives the count.
    std::size_t read_at(std::uint64_t offset, char* buffer, std::size_t size) const;
    /// The last `most` bytes, or all if there are fewer.
    std::string read_end(std::uint64_t most) const;
    void write(std::string_view data) const;
    void write_at(std::uint64_t offset, std::string_view data) const;
    /// Closes now, and reports the write errors that NFS holds back until then.
    void close();

private:
    fs::path path_;
    Descriptor descriptor_;
};

/// A whole file, mapped to read.
class MappedFile {
public:
    explicit MappedFile(const fs::path& path);
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    std::string_view bytes() const { return bytes_; }

private:
    std::string_view bytes_;
};

std::string read_file(const fs::path& path);
/// Nothing when the file is absent; any other failure throws.
std::optional<std::string> read_file_if_present(const fs::path& path);

/// `durable` also survives a power cut, at the cost of an fsync.
enum class Durability { cached, durable };

/// Readers see the old contents or the new. Keeps an existing file's mode and follows a symlink.
void write_file_atomically(const fs::path& path, std::string_view contents,
                           Durability durability = Durability::cached);

/// Writes a file where it is. For one that a lock guards, or that nobody reads yet.
void write_file(const fs::path& path, std::string_view contents);

void make_directories(const fs::path& path);
/// Removes a file or a tree, read-only folders included, without following symlinks. An absent
/// path is no error.
void remove_tree(const fs::path& path);
/// The same for a leftover that harms nothing. False if some of it stays.
bool try_remove_tree(const fs::path& path) noexcept;
/// One `rename`.
void move_path(const fs::path& from, const fs::path& to);
void make_symlink(const std::string& target, const fs::path& link);
/// Whether the path leads to anything that can be seen.
bool path_exists(const fs::path& path);
// The same for a regular file, and for a folder.
bool leads_to_file(const fs::path& path);
bool leads_to_folder(const fs::path& path);
/// Empty unless the path is a symlink that can be read.
fs::path symlink_target(const fs::path& path);
/// Sixteen random hex digits, to name temporary files that other hosts must not collide with.
std::string unique_suffix();

/// A new folder that is removed with its contents.
class TemporaryDirectory {
public:
    explicit TemporaryDirectory(const fs::path& parent = fs::temp_directory_path());
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory() { try_remove_tree(path_); }

    const fs::path& path() const { return path_; }

private:
    fs::path path_;
};

} // namespace lockstep
