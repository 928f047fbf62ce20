#include "base/os/read_ahead.hpp"

#include "base/os/threads.hpp"

#include <utility>

namespace lockstep {
namespace {

constexpr std::size_t read_ahead_size = std::size_t{512} * 1024;

} // namespace

ReadAhead::ReadAhead(Producer producer)
    : producer_(std::move(producer)), thread_(start_spare_thread([this] { produce(); })) {}

ReadAhead::~ReadAhead() {
    {
        const std::lock_guard lock(mutex_);
        ended_ = true;
    }
    changed_.notify_all();
    if (thread_.joinable()) {
        thread_.join();
    }
}

void ReadAhead::produce() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [this] { return ended_ || filled_ - released_ < slots_.size(); });
        if (ended_) {
            return;
        }
        Slot& slot = slots_[filled_ % slots_.size()];
        lock.unlock();
        std::exception_ptr failure;
        try {
            slot.buffer.resize(read_ahead_size);
            slot.size = producer_(slot.buffer.data(), read_ahead_size);
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        failure_ = failure;
        if (failure || slot.size == 0) {
            ended_ = true;
        } else {
            ++filled_;
        }
        changed_.notify_all();
    }
}

std::string_view ReadAhead::next() {
    if (!thread_.joinable()) {
        std::string& buffer = slots_.front().buffer;
        buffer.resize(read_ahead_size);
        return {buffer.data(), producer_(buffer.data(), buffer.size())};
    }
    std::unique_lock lock(mutex_);
    released_ = taken_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return ended_ || taken_ < filled_; });
    if (taken_ < filled_) {
        const Slot& slot = slots_[taken_++ % slots_.size()];
        return {slot.buffer.data(), slot.size};
    }
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    return {};
}

} // namespace lockstep
