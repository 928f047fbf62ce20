#include "base/interrupt.hpp"

#include <atomic>
#include <csignal>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

std::atomic<int> received = 0;
std::atomic<long> catcher = 0;
thread_local const std::atomic<bool>* cancellation = nullptr;

void on_signal(int number) {
    // A child shares `received` until it becomes its program. Old glibc caches `getpid`.
    if (const long process = ::syscall(SYS_getpid); process != catcher) {
        std::signal(number, SIG_DFL);
        ::kill(static_cast<pid_t>(process), number);
        return;
    }
    if (received.exchange(number) != 0) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
}

} // namespace

void catch_interrupts() {
    catcher = ::getpid();
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction action{};
        ::sigaction(number, nullptr, &action);
        // What `nohup` ignores stays ignored, for us and for the programs that we start.
        if (action.sa_handler != SIG_IGN) {
            action = {};
            action.sa_handler = on_signal;
            action.sa_flags = SA_RESTART;
            ::sigaction(number, &action, nullptr);
        }
    }
}

int interrupting_signal() {
    return received.load(std::memory_order_relaxed);
}

void check_interrupt() {
    if (interrupting_signal() != 0 ||
        (cancellation != nullptr && cancellation->load(std::memory_order_relaxed))) {
        throw Interrupted();
    }
}

CancellationScope::CancellationScope(const std::atomic<bool>& cancelled)
    : outer_(std::exchange(cancellation, &cancelled)) {}

CancellationScope::~CancellationScope() {
    cancellation = outer_;
}

} // namespace lockstep
