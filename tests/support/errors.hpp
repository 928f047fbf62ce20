#pragma once

#include "base/error.hpp"

#include <stdexcept>
#include <string>

namespace lockstep {

/// The Error that `action` throws. The test fails if it throws none.
template <typename Action>
Error error_of(const Action& action) {
    try {
        static_cast<void>(action());
    } catch (const Error& error) {
        return error;
    }
    throw std::logic_error("an Error was expected, but none was thrown");
}

/// The summary, causes and hint of an error, a line each.
inline std::string full_text(const Error& error) {
    std::string text = error.what();
    for (const std::string& cause : error.causes()) {
        text += "\n" + cause;
    }
    return text + "\n" + error.hint();
}

} // namespace lockstep
