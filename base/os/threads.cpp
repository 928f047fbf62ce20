#include "base/os/threads.hpp"

#include "base/interrupt.hpp"
#include "base/os/limits.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <limits>
#include <memory>

namespace lockstep {
namespace {

std::atomic<bool>& scarcity() {
    static std::atomic<bool> scarce = false;
    return scarce;
}

std::atomic<std::uint64_t>& spare_threads() {
    static std::atomic<std::uint64_t> count = 0;
    return count;
}

/// Most of a limit is left to the threads that are needed, and to the programs that they start.
std::uint64_t allowance_within(std::optional<std::uint64_t> processes) {
    constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();
    constexpr std::uint64_t memory_per_thread = 200'000'000;
    return std::min(processes.value_or(none) / 4,
                    memory_limit().value_or(none) / memory_per_thread);
}

std::atomic<std::uint64_t>& spare_thread_allowance() {
    static std::atomic<std::uint64_t> allowance = allowance_within(process_limit());
    return allowance;
}

/// Counts a spare thread while it lives.
struct SpareThreadSlot {
    SpareThreadSlot() = default;
    SpareThreadSlot(const SpareThreadSlot&) = delete;
    SpareThreadSlot& operator=(const SpareThreadSlot&) = delete;
    ~SpareThreadSlot() { --spare_threads(); }

    bool is_allowed = ++spare_threads() <= spare_thread_allowance() && !scarcity();
};

/// `launch` starts a thread on the function that it is given. Gives an empty result without room.
template <typename Launch>
auto launch_spare(std::function<void()> body, Launch launch) {
    using Result = decltype(launch(body));
    auto slot = std::make_unique<SpareThreadSlot>();
    if (!slot->is_allowed) {
        return Result();
    }
    try {
        return launch([held = std::move(slot), work = std::move(body)]() mutable {
            const auto until_the_end = std::move(held);
            work();
        });
    } catch (const std::system_error&) {
        scarcity() = true;
        return Result();
    }
}

} // namespace

std::thread start_spare_thread(std::function<void()> body) {
    return launch_spare(std::move(body), [](auto work) { return std::thread(std::move(work)); });
}

std::future<void> start_spare_task(std::function<void()> task) {
    return launch_spare(std::move(task),
                        [](auto work) { return std::async(std::launch::async, std::move(work)); });
}

void leave_room_for_libraries() {
    spare_thread_allowance() = allowance_within(process_room());
}

bool threads_are_scarce() {
    return scarcity();
}

std::size_t most_parallel_programs(std::size_t wanted) {
    constexpr std::uint64_t processes_per_program = 8;
    const std::optional<std::uint64_t> limit = process_limit();
    return limit ? std::clamp<std::uint64_t>(*limit / processes_per_program, 1, wanted) : wanted;
}

std::thread start_needed_thread(const std::function<void()>& body) {
    std::thread thread;
    start_when_room([&] {
        try {
            thread = std::thread(body);
            return 0;
        } catch (const std::system_error&) {
            return EAGAIN;
        }
    });
    return thread;
}

int start_when_room(const std::function<int()>& start) {
    constexpr auto pause = std::chrono::milliseconds(50);
    // A thread that has just ended still counts for a moment, and a busy one may take seconds.
    constexpr int attempts_alone = 6;
    constexpr int attempts_beside_spares = 200;
    for (int attempt = 1, alone = 0;; ++attempt) {
        if (const int failure = start(); failure != EAGAIN) {
            return failure;
        }
        scarcity() = true;
        alone += spare_threads() == 0 ? 1 : 0;
        if (alone == attempts_alone || attempt == attempts_beside_spares) {
            throw shortage_failure(Shortage::processes);
        }
        check_interrupt();
        std::this_thread::sleep_for(pause);
    }
}

} // namespace lockstep
