#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// A moment in whole seconds since 1970, UTC.
struct Timestamp {
    std::int64_t seconds = 0;

    /// Reads RFC 3339 and drops fractions of a second. Without an offset the time is UTC, and a
    /// bare date is its last second, so that no result depends on the host's time zone.
    static Timestamp parse(std::string_view text);

    /// "2026-01-21T16:22:05Z"
    std::string str() const;
    /// "2026-01-21"
    std::string date() const;
    auto operator<=>(const Timestamp&) const = default;
};

} // namespace lockstep
