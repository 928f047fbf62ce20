#pragma once

#include "base/io/atomic.hpp"
#include "install/store/contents.hpp"
#include "install/store/folder.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <set>

namespace lockstep {

constexpr const char* cache_space_hint =
    "free some with `lockstep cache prune`, or set `LOCKSTEP_CACHE_DIR` to a folder with more room";

/// Counts what an archive says that it holds, before any of it is written.
class UnpackLimits {
public:
    explicit UnpackLimits(std::uint64_t archive_size);

    /// Counts one member. Throws Error once there are too many, or their bytes are.
    void admit(std::uint64_t size);

private:
    std::uint64_t max_bytes_;
    std::uint64_t bytes_ = 0;
    std::uint64_t members_ = 0;
};

/// A store entry in the making, which is removed unless it is committed. `add` may be called from
/// many threads, for different paths.
class Staging {
public:
    struct Member {
        StoredFile file;
        std::string head; ///< the first bytes
    };
    using Members = std::map<std::string, Member, std::less<>>;

    /// Makes the folder `path`.
    explicit Staging(const fs::path& path);

    /// Writes a file, whose `size` and `sha256` come from the bytes that `produce` hands out.
    void add(StoredFile file, const ByteProducer& produce);
    void add_text(std::string path, std::string_view text) {
        add({.path = std::move(path)}, [text](const ByteSink& sink) { sink(text); });
    }
    /// Lists a symlink or a folder.
    void add(StoredFile file) { list({std::move(file)}); }
    /// An absent member is no error.
    void remove(std::string_view path);
    void make_executable(StoredFile& file) const;
    /// The whole of a metadata file; nothing if there is no such file.
    std::optional<std::string> read_text(const std::string& path) const;

    const Folder& folder() const { return files_; }
    Members& members() { return members_; }

    /// Removes shipped bytecode that Python would replace on first import.
    void remove_stale_bytecode();
    /// Lists the members with `contents`, and renames the whole to `entry`, which must not exist.
    SharedContents commit(PackageContents contents, const fs::path& entry);

private:
    /// Makes it and those above it, each once. False, with `errno` set, if that fails.
    bool try_make_folders(std::string_view folder);
    Descriptor create(const StoredFile& file);
    void list(Member member);

    AtomicFolder entry_;
    OutputFolder files_;
    std::mutex mutex_;
    Members members_;
    std::set<std::string, std::less<>> folders_;
};

/// Metadata files are read whole, so they may not be larger.
constexpr std::uint64_t max_metadata_size = 64'000'000;
void check_metadata_size(std::string_view path, std::uint64_t size);

} // namespace lockstep
