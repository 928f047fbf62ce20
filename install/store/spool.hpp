#pragma once

#include "base/files.hpp"
#include "base/zip.hpp"
#include "fetch/fetcher.hpp"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>

namespace lockstep {

/// An archive that one thread writes while others read what has arrived. A download therefore
/// never waits for unpacking, and one archive can be unpacked on many cores.
class Spool final : public DownloadObserver, public ByteSource {
public:
    /// Archives up to this size stay in memory, and must not be read until they are complete.
    static constexpr std::uint64_t memory_limit = 1'000'000;

    /// A larger archive goes to a new file at `path`, which is removed with the spool.
    Spool(const fs::path& path, std::uint64_t size);
    Spool(const Spool&) = delete;
    Spool& operator=(const Spool&) = delete;
    ~Spool() override;

    void received(std::string_view bytes) override;
    void restarted() override;
    /// All bytes have come and are verified.
    void complete();
    /// No more bytes will come.
    void abandon();
    /// Whether anything read before `complete` must be discarded.
    bool was_restarted() const;

    std::uint64_t size() const override { return size_; }
    /// Waits for the bytes. Throws Error if the download is abandoned or restarts meanwhile.
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override;

private:
    enum class State { filling, restarted, abandoned, complete };

    void flush();
    void change(State state);

    std::uint64_t size_;
    std::optional<File> file_;
    std::string pending_;
    mutable std::mutex mutex_;
    mutable std::condition_variable changed_;
    std::uint64_t written_ = 0;
    State state_ = State::filling;
    bool was_restarted_ = false;
};

} // namespace lockstep
