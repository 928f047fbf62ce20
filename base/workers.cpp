#include "base/workers.hpp"

#include "base/interrupt.hpp"

#include <algorithm>
#include <atomic>
#include <pthread.h>
#include <sched.h>
#include <system_error>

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
    cpu_set_t cores;
    if (::sched_getaffinity(0, sizeof cores, &cores) == 0) {
        return static_cast<std::size_t>(CPU_COUNT(&cores));
    }
    return std::max(1U, std::thread::hardware_concurrency());
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body,
                  std::size_t threads) {
    std::atomic<std::size_t> next = 0;
    std::mutex mutex;
    std::exception_ptr failure;
    std::size_t failed_at = count;
    const auto work = [&] {
        for (std::size_t index = next++; index < count; index = next++) {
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
    try {
        while (helpers.size() + 1 < std::min(threads, count)) {
            const std::scoped_lock placing(mutex);
            send_to_another_core(helpers.emplace_back([&] {
                std::unique_lock placed(mutex);
                placed.unlock();
                work();
            }));
        }
    } catch (const std::system_error&) { // NOLINT(bugprone-empty-catch)
        // Login nodes cap a user's threads; those that did start share the work.
    }
    work();
    for (std::thread& helper : helpers) {
        helper.join();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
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
    const std::scoped_lock guard(mutex_);
    if (closing_) {
        return;
    }
    tasks_.push_back(std::move(task));
    if (tasks_.size() > idle_ && threads_.size() < max_threads_) {
        try {
            send_to_another_core(threads_.emplace_back([this] { work(); }));
        } catch (const std::system_error&) {
            if (threads_.empty()) {
                throw;
            }
        }
    }
    wake_.notify_one();
}

void WorkerPool::work() {
    std::unique_lock guard(mutex_);
    while (true) {
        ++idle_;
        wake_.wait(guard, [this] { return closing_ || !tasks_.empty(); });
        --idle_;
        if (closing_) {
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
