#pragma once

#include <optional>
#include <string>

namespace lockstep {

/// Where in one of the user's files something stands.
struct Place {
    std::string file;
    unsigned line = 0; ///< from 1; 0 for the file as a whole

    /// `file:line`, or the file alone.
    std::string str() const { return line == 0 ? file : file + ":" + std::to_string(line); }
    bool operator==(const Place&) const = default;
};

/// Something that the user should hear, and that stops nothing. What does stop is an Error.
struct Diagnostic {
    enum class Severity { note, warning };

    std::string message;
    std::string hint{}; ///< what to do about it; may hold several lines
    std::optional<Place> place{};
    Severity severity = Severity::warning;

    /// The message, after its place if it has one.
    std::string text() const { return place ? place->str() + ": " + message : message; }
    bool operator==(const Diagnostic&) const = default;
};

} // namespace lockstep
