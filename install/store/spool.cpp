#include "install/store/spool.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <fcntl.h>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

constexpr std::size_t chunk_size = std::size_t{256} * 1024;
constexpr std::size_t most_chunks_in_memory = 16;
/// A zip's end record may be followed by a comment of 64 KiB.
constexpr std::uint64_t kept_end_size = std::uint64_t{128} * 1024;
/// Readers that drop nothing for this long are held up, perhaps by the writer itself.
constexpr std::chrono::milliseconds writers_patience{250};

Error incomplete_download() {
    return Error(ErrorCode::network, "the download is incomplete");
}

} // namespace

Spool::Spool(fs::path path, std::uint64_t size, ShouldWait should_wait)
    : path_(std::move(path)), size_(size), should_wait_(std::move(should_wait)) {}

Spool::~Spool() {
    if (file_) {
        file_.reset(); // NFS cannot remove a file that is open
        unlink(path_.c_str());
    }
}

void Spool::received(std::string_view bytes) {
    // Bytes beyond the locked size are dropped here; the download fails for them.
    bytes = bytes.substr(0, size_ - written_ - pending_.size());
    while (!bytes.empty()) {
        pending_.reserve(std::min<std::uint64_t>(chunk_size, size_ - written_));
        const std::string_view part = bytes.substr(0, chunk_size - pending_.size());
        pending_ += part;
        bytes.remove_prefix(part.size());
        if (pending_.size() == chunk_size) {
            flush();
        }
    }
}

/// Whether another chunk may stay in memory. Waits for two to be dropped at most, so that a backlog
/// shrinks while the server still sees progress.
bool Spool::find_room() {
    std::unique_lock lock(mutex_);
    if (readers_advance_ && should_wait_ && should_wait_()) {
        const std::size_t enough = chunks_dropped_ + 2;
        readers_advance_ = dropped_.wait_for(lock, writers_patience, [&] {
            return chunks_.size() < most_chunks_in_memory || chunks_dropped_ >= enough;
        });
    }
    return chunks_in_memory_ < most_chunks_in_memory;
}

void Spool::flush() {
    const std::size_t size = pending_.size();
    Chunk chunk{.file_offset = file_size_};
    if (find_room()) {
        chunk.bytes = std::make_shared<const std::string>(std::move(pending_));
    } else {
        (file_ ? *file_ : file_.emplace(path_, O_RDWR | O_CREAT | O_TRUNC, 0600)).write(pending_);
        file_size_ += size;
    }
    pending_.clear();
    {
        const std::lock_guard lock(mutex_);
        const std::uint64_t index = written_ / chunk_size;
        chunks_in_memory_ += chunk.bytes ? 1 : 0;
        chunks_[index] = std::move(chunk);
        written_ += size;
        drop_if_discarded(index);
    }
    arrived_.notify_all();
}

void Spool::restarted() {
    pending_.clear();
    if (written_ == 0) {
        return;
    }
    {
        const std::lock_guard lock(mutex_);
        state_ = State::restarted;
        was_restarted_ = true;
        readers_advance_ = false;
        chunks_.clear();
        discarded_.clear();
        written_ = file_size_ = chunks_in_memory_ = chunks_dropped_ = 0;
    }
    arrived_.notify_all();
    if (file_ && lseek(file_->descriptor(), 0, SEEK_SET) != 0) {

        throw file_failure("rewind", path_);
    }
}

void Spool::complete() {
    if (!pending_.empty()) {
        flush();
    }
    change(State::complete);
}

void Spool::abandon() {
    change(State::abandoned);
}

void Spool::change(State state) {
    {
        const std::lock_guard lock(mutex_);
        state_ = state;
    }
    arrived_.notify_all();
}

bool Spool::was_restarted() const {
    const std::lock_guard lock(mutex_);
    return was_restarted_;
}

bool Spool::is_whole() const {
    const std::lock_guard lock(mutex_);
    return chunks_dropped_ == 0;
}

Spool::Chunk Spool::chunk_at(std::uint64_t offset) const {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return state_ != State::filling || offset < written_; });
    const auto found = chunks_.find(offset / chunk_size);
    if (state_ == State::restarted || state_ == State::abandoned || offset >= written_ ||
        found == chunks_.end()) {
        throw incomplete_download();
    }
    return found->second;
}

void Spool::read_at(std::uint64_t offset, char* buffer, std::size_t size) const {
    while (size > 0) {
        const Chunk chunk = chunk_at(offset);
        const std::size_t start = offset % chunk_size;
        const std::size_t count = std::min(size, chunk_size - start);
        if (count != (chunk.bytes ? chunk.bytes->copy(buffer, count, start)
                                  : file_->read_at(chunk.file_offset + start, buffer, count))) {
            throw incomplete_download();
        }
        offset += count;
        buffer += count;
        size -= count;
    }
}

void Spool::discard(std::uint64_t begin, std::uint64_t end) {
    end = std::min(end, size_ - std::min(size_, kept_end_size));
    const std::lock_guard lock(mutex_);
    while (begin < end && !was_restarted_) {
        const std::uint64_t index = begin / chunk_size;
        const std::uint64_t next = std::min(end, (index + 1) * chunk_size);
        discarded_[index] += next - std::exchange(begin, next);
        drop_if_discarded(index);
    }
}

void Spool::drop_if_discarded(std::uint64_t index) {
    const auto count = discarded_.find(index);
    const auto chunk = chunks_.find(index);
    if (count != discarded_.end() && count->second == chunk_size && chunk != chunks_.end()) {
        chunks_in_memory_ -= chunk->second.bytes ? 1 : 0;
        chunks_.erase(chunk);
        discarded_.erase(count);
        ++chunks_dropped_;
        readers_advance_ = true;
        dropped_.notify_one();
    }
}

void SpoolPassage::read_at(std::uint64_t offset, char* buffer, std::size_t size) const {
    spool_.read_at(offset, buffer, size);
    advance(std::min(offset + size, end_));
}

void SpoolPassage::advance(std::uint64_t offset) const {
    if (offset > place_) {
        spool_.discard(std::exchange(place_, offset), offset);
    }
}

} // namespace lockstep
