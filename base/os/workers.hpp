#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace lockstep {

/// The cores that this process may use, by its affinity and its control groups' quota. Inside a
/// batch job or a container that is fewer than the machine has.
std::size_t usable_cores();

/// Calls `body` for 0 to `count` - 1, handed out in order to at most `threads` threads. After a
/// failure no further call starts, and the failure with the lowest index is thrown.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body,
                  std::size_t threads = usable_cores());

/// Calls `body(begin, end)` on all cores for consecutive runs of 0 to `count` - 1.
void parallel_runs(std::size_t count, std::size_t run_size,
                   const std::function<void(std::size_t, std::size_t)>& body);

/// parallel_for, for steps so short that a thread takes `run_size` of them at a time.
template <typename Body>
void parallel_for_in_runs(std::size_t count, std::size_t run_size, const Body& body) {
    parallel_runs(count, run_size, [&body](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
            body(i);
        }
    });
}

/// Runs tasks in the background, starting threads only as they are needed. Destroying the pool
/// drops the tasks that have not started and waits for the rest.
class WorkerPool {
public:
    explicit WorkerPool(std::size_t max_threads);
    WorkerPool(const WorkerPool&) = delete;
    WorkerPool& operator=(const WorkerPool&) = delete;
    ~WorkerPool();

    /// `task` must not throw. Where there is no room for any thread, the caller runs it now.
    void submit(std::function<void()> task);
    /// The same for a task that only saves time, which is then dropped.
    void offer(std::function<void()> task);
    /// Does now what destroying it would, and ignores later tasks. Pools that submit to each other
    /// must all be closed before any is destroyed.
    void close();

private:
    /// False, leaving `task` as it is, if no thread can run it.
    bool enqueue(std::function<void()>& task);
    void work();

    std::size_t max_threads_;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<std::function<void()>> tasks_;
    std::vector<std::thread> threads_;
    std::size_t alive_ = 0;
    std::size_t idle_ = 0;
    bool closing_ = false;
};

/// Submits a task that may throw, and gives its result or its failure.
template <typename Task>
auto submit_for_result(WorkerPool& pool, Task task) {
    const auto packaged = std::make_shared<std::packaged_task<decltype(task())()>>(std::move(task));
    auto result = packaged->get_future();
    pool.submit([packaged] { (*packaged)(); });
    return result;
}

} // namespace lockstep
