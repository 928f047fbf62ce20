#pragma once

#include <atomic>
#include <exception>

namespace lockstep {

/// The work was asked to stop, by a signal or by a CancellationScope. It is no Error, so a handler
/// that words or forgives failures lets it pass.
class Interrupted : public std::exception {
public:
    const char* what() const noexcept override { return "interrupted"; }
};

/// From now on SIGINT, SIGTERM and SIGHUP only ask the program to stop. A second one ends it.
void catch_interrupts();

/// The signal that asked the program to stop, or 0.
int interrupting_signal();

/// Throws Interrupted once a stop was asked for. Every long loop and wait calls this, so that
/// cleaning up is left to destructors.
void check_interrupt();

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
