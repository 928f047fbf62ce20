#pragma once

#include "base/error.hpp"

#include <functional>

namespace lockstep::testing {

/// The summary, causes and hint of the Error that `action` throws, a line each.
inline std::string failure_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& failure) {
        std::string words = failure.what();
        for (const std::string& cause : failure.causes()) {
            words += "\n" + cause;
        }
        return words + "\n" + failure.hint();
    }
    return "nothing failed";
}

} // namespace lockstep::testing
