#pragma once

#include "base/interrupt.hpp"
#include "base/os/workers.hpp"

#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace lockstep::fetch {

/// Works out each key's value once, whichever thread asks first, and remembers it or its failure.
/// A thread that needs a value never waits for a queued task: it does the work itself.
template <typename Value>
class OnceMap {
public:
    template <typename Make>
    Value& get(const std::string& key, const Make& make) {
        Slot& slot = *claim(key).first;
        const std::lock_guard lock(slot.mutex);
        if (!slot.value && !slot.failure) {
            try {
                slot.value.emplace(make());
            } catch (const Interrupted&) {
                throw; // perhaps only this thread's work was cancelled, so another may try
            } catch (...) {
                slot.failure = std::current_exception();
            }
        }
        if (slot.value) {
            return *slot.value;
        }
        std::rethrow_exception(slot.failure);
    }

    /// Queues `ask`, which is to call `get` for this key, unless the key was seen before.
    template <typename Ask>
    void prefetch(const std::string& key, WorkerPool& pool, Ask ask) {
        if (!claim(key).second) {
            return;
        }
        pool.offer([ask = std::move(ask)] {
            try {
                ask();
            } catch (...) { // NOLINT(bugprone-empty-catch): the next `get` throws it again
            }
        });
    }

private:
    struct Slot {
        std::mutex mutex;
        std::optional<Value> value;
        std::exception_ptr failure;
    };

    std::pair<Slot*, bool> claim(const std::string& key) {
        const std::lock_guard lock(mutex_);
        const auto [place, is_new] = slots_.try_emplace(key);
        return {&place->second, is_new};
    }

    std::mutex mutex_;
    std::map<std::string, Slot> slots_;
};

} // namespace lockstep::fetch
