#include "install/store/spool.hpp"

#include "base/error.hpp"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::size_t flush_size = std::size_t{256} * 1024;

} // namespace

Spool::Spool(const fs::path& path, std::uint64_t size) : size_(size) {
    if (size > memory_limit) {
        file_.emplace(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    }
}

Spool::~Spool() {
    if (file_) {
        const fs::path path = file_->path();
        file_.reset(); // NFS cannot remove a file that is open
        unlink(path.c_str());
    }
}

void Spool::received(std::string_view bytes) {
    // Bytes beyond the locked size are dropped here; the download fails for them.
    pending_ += bytes.substr(0, size_ - written_ - pending_.size());
    if (file_ && pending_.size() >= flush_size) {
        flush();
    }
}

void Spool::flush() {
    file_->write(pending_);
    {
        const std::lock_guard lock(mutex_);
        written_ += pending_.size();
    }
    pending_.clear();
    changed_.notify_all();
}

void Spool::restarted() {
    pending_.clear();
    if (written_ == 0) {
        return;
    }
    {
        const std::lock_guard lock(mutex_);
        was_restarted_ = true;
        written_ = 0;
    }
    change(State::restarted);
    if (lseek(file_->descriptor(), 0, SEEK_SET) != 0) {
        const int error_number = errno;
        throw system_failure("cannot rewind `" + file_->path().string() + "`", error_number);
    }
}

void Spool::complete() {
    if (file_) {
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
    changed_.notify_all();
}

bool Spool::was_restarted() const {
    const std::lock_guard lock(mutex_);
    return was_restarted_;
}

void Spool::read_at(std::uint64_t offset, char* buffer, std::size_t size) const {
    const auto cut_short = [] { return Error(ErrorCode::network, "the download is incomplete"); };
    {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return state_ != State::filling || offset + size <= written_; });
        if (state_ == State::restarted || state_ == State::abandoned) {
            throw cut_short();
        }
    }
    if (file_ ? file_->read_at(offset, buffer, size) != size : offset + size > pending_.size()) {
        throw cut_short();
    }
    if (!file_) {
        std::memcpy(buffer, pending_.data() + offset, size);
    }
}

} // namespace lockstep
