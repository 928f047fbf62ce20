#pragma once

#include "base/archive/zip.hpp"
#include "base/io/files.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace lockstep {

/// An archive that one thread writes while others read what has arrived, so that one archive can be
/// unpacked on many cores. A few megabytes stay in memory and the rest goes to a file. Readers that
/// keep up and discard what they have read spare it the file.
class Spool final : public ByteSource {
public:
    /// Whether the writer should rather wait for readers than run ahead of them.
    using ShouldWait = std::function<bool()>;

    /// The file, if one is needed, is made at `path` and removed with the spool.
    Spool(fs::path path, std::uint64_t size, ShouldWait should_wait = {});
    Spool(const Spool&) = delete;
    Spool& operator=(const Spool&) = delete;
    ~Spool() override;

    void received(std::string_view bytes);
    void restarted();
    /// All bytes have come and are verified.
    void complete();
    /// No more bytes will come.
    void abandon();
    /// Whether anything read before `complete` must be discarded.
    bool was_restarted() const;

    std::uint64_t size() const override { return size_; }
    /// Waits for the bytes. Throws Error if they were discarded, or if the download is abandoned or
    /// restarts meanwhile.
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override;
    /// Nobody will read these bytes again; say so only once of each. The end of the archive, where
    /// a zip's directory is looked for, stays. So does everything after a restart.
    void discard(std::uint64_t begin, std::uint64_t end);
    /// Whether all that has come can still be read.
    bool is_whole() const;

private:
    enum class State { filling, restarted, abandoned, complete };

    struct Chunk {
        std::shared_ptr<const std::string> bytes; ///< null if they are in the file
        std::uint64_t file_offset = 0;
    };

    void flush();
    bool find_room();
    void drop_if_discarded(std::uint64_t index);
    Chunk chunk_at(std::uint64_t offset) const;
    void change(State state);

    fs::path path_;
    std::uint64_t size_;
    ShouldWait should_wait_;
    std::optional<File> file_;
    std::uint64_t file_size_ = 0;
    std::string pending_;

    mutable std::mutex mutex_;
    mutable std::condition_variable arrived_;
    std::condition_variable dropped_;
    std::map<std::uint64_t, Chunk> chunks_;
    std::map<std::uint64_t, std::uint64_t> discarded_; ///< how many bytes, by chunk
    std::uint64_t written_ = 0;
    std::size_t chunks_in_memory_ = 0;
    std::size_t chunks_dropped_ = 0;
    bool readers_advance_ = false;
    State state_ = State::filling;
    bool was_restarted_ = false;
};

/// A part of a spool that is read once from front to back, and discarded on the way. Its offsets
/// are the spool's.
class SpoolPassage final : public ByteSource {
public:
    SpoolPassage(Spool& spool, std::uint64_t begin, std::uint64_t end)
        : spool_(spool), place_(begin), end_(end) {}

    std::uint64_t size() const override { return spool_.size(); }
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override;
    /// Discards the rest.
    void leave() const { advance(end_); }

private:
    void advance(std::uint64_t offset) const;

    Spool& spool_;
    mutable std::uint64_t place_;
    std::uint64_t end_;
};

} // namespace lockstep
