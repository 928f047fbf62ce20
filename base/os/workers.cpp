#include "base/os/workers.hpp"

#include "base/interrupt.hpp"
#include "base/os/limits.hpp"
#include "base/os/threads.hpp"

#include <algorithm>
#include <atomic>
#include <pthread.h>
#include <sched.h>

namespace lockstep {
namespace {

/// In a virtual machine, a new thread often queues behind its maker for milliseconds while other
/// cores sleep. This moves it once and leaves it free. Until then it must not read its affinity or
/// pass it on.
void send_to_another_core(std::thread& thread) {
    cpu_set_t all;
    const int ours = ::sched_getcpu();
    if (ours < 0 || ::sched_getaffinity(0, sizeof all, &all) != 0) {
        return;
    }
    cpu_set_t others = all;
    CPU_CLR(ours, &others);
    if (::pthread_setaffinity_np(thread.native_handle(), sizeof others, &others) == 0) {
        ::pthread_setaffinity_np(thread.native_handle(), sizeof all, &all);
    }
}

} // namespace

std::size_t usable_cores() {
    cpu_set_t allowed;
    const std::size_t cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                  ? static_cast<std::size_t>(CPU_COUNT(&allowed))
                                  : std::max(1U, std::thread::hardware_concurrency());
    static const std::optional<std::uint64_t> quota = cpu_quota();
    return std::min<std::size_t>(cores, quota.value_or(cores));
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body,
                  std::size_t threads) {
    std::atomic<std::size_t> next = 0;
    std::mutex mutex;
    std::exception_ptr failure;
    std::size_t failed_at = count;
    const auto work = [&](bool is_helper) {
        while (!is_helper || !threads_are_scarce()) {
            const std::size_t index = next++;
            if (index >= count) {
                return;
            }
            try {
                check_interrupt();
                body(index);
            } catch (...) {
                next = count;
                const std::scoped_lock guard(mutex);
                if (index < failed_at) {
                    failed_at = index;
                    failure = std::current_exception();
                }
            }
        }
    };
    std::vector<std::thread> helpers;
    helpers.reserve(std::min(threads, count));
    while (helpers.size() + 1 < std::min(threads, count)) {
        const std::scoped_lock placing(mutex);
        std::thread helper = start_spare_thread([&] {
            std::unique_lock placed(mutex);
            placed.unlock();
            work(true);
        });
        if (!helper.joinable()) {
            break;
        }
        send_to_another_core(helpers.emplace_back(std::move(helper)));
    }
    work(false);
    for (std::thread& helper : helpers) {
        helper.join();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void parallel_runs(std::size_t count, std::size_t run_size,
                   const std::function<void(std::size_t, std::size_t)>& body) {
    parallel_for((count + run_size - 1) / run_size, [&](std::size_t run) {
        body(run * run_size, std::min(count, (run + 1) * run_size));
    });
}

WorkerPool::WorkerPool(std::size_t max_threads) : max_threads_(max_threads) {}

WorkerPool::~WorkerPool() {
    close();
}

void WorkerPool::close() {
    {
        const std::scoped_lock guard(mutex_);
        closing_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) {
        thread.join();
    }
    threads_.clear();
}

void WorkerPool::submit(std::function<void()> task) {
    if (!enqueue(task)) {
        task();
    }
}

void WorkerPool::offer(std::function<void()> task) {
    enqueue(task);
}

bool WorkerPool::enqueue(std::function<void()>& task) {
    const std::scoped_lock guard(mutex_);
    if (closing_) {
        return true;
    }
    if (tasks_.size() >= idle_ && alive_ < max_threads_) {
        threads_.reserve(max_threads_);
        if (std::thread thread = start_spare_thread([this] { work(); }); thread.joinable()) {
            ++alive_;
            send_to_another_core(threads_.emplace_back(std::move(thread)));
        }
    }
    if (alive_ == 0) {
        return false;
    }
    tasks_.push_back(std::move(task));
    wake_.notify_one();
    return true;
}

void WorkerPool::work() {
    constexpr auto look_for_scarcity = std::chrono::milliseconds(250);
    std::unique_lock guard(mutex_);
    while (true) {
        // The last thread stays for the tasks that are queued.
        const auto is_unwanted = [this] {
            return closing_ || (threads_are_scarce() && (tasks_.empty() || alive_ > 1));
        };
        ++idle_;
        while (tasks_.empty() && !is_unwanted()) {
            wake_.wait_for(guard, look_for_scarcity);
        }
        --idle_;
        if (is_unwanted()) {
            --alive_;
            wake_.notify_all();
            return;
        }
        {
            const std::function<void()> task = std::move(tasks_.front());
            tasks_.pop_front();
            guard.unlock();
            task();
        }
        guard.lock();
    }
}

} // namespace lockstep
