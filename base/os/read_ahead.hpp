#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace lockstep {

/// Runs the producer of a stream on a thread of its own, a few pieces ahead of the reader.
/// Where there is no room for a thread, the reader produces each piece itself.
class ReadAhead {
public:
    /// Fills a buffer of the given size, as far as it likes, and gives the count; 0 ends the
    /// stream.
    using Producer = std::function<std::size_t(char*, std::size_t)>;

    explicit ReadAhead(Producer producer);
    ReadAhead(const ReadAhead&) = delete;
    ReadAhead& operator=(const ReadAhead&) = delete;
    /// Waits for the producer's present call.
    ~ReadAhead();

    /// The next piece, valid until the next call; empty at the end. Throws what the producer threw.
    std::string_view next();

private:
    struct Slot {
        std::string buffer;
        std::size_t size = 0;
    };

    void produce();

    Producer producer_;
    std::array<Slot, 4> slots_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t filled_ = 0;
    std::size_t taken_ = 0;
    std::size_t released_ = 0;
    bool ended_ = false;
    std::exception_ptr failure_;
    std::thread thread_;
};

} // namespace lockstep
