#pragma once

#include "base/os/workers.hpp"

#include <future>
#include <memory>

namespace lockstep {

/// Submits a task that may throw, and gives its result or its failure.
template <typename Task>
auto submit_for_result(WorkerPool& pool, Task task) {
    const auto packaged = std::make_shared<std::packaged_task<decltype(task())()>>(std::move(task));
    auto result = packaged->get_future();
    pool.submit([packaged] { (*packaged)(); });
    return result;
}

} // namespace lockstep
