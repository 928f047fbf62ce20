#pragma once

#include <atomic>

namespace lockstep {

/// While it lives, check_interrupt also throws on this thread once `cancelled` is set. That ends
/// the waits of one piece of work, which the rest of the program outlives.
class CancellationScope {
public:
    explicit CancellationScope(const std::atomic<bool>& cancelled);
    CancellationScope(const CancellationScope&) = delete;
    CancellationScope& operator=(const CancellationScope&) = delete;
    ~CancellationScope();

private:
    const std::atomic<bool>* outer_;
};

} // namespace lockstep
