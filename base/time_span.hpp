#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// A length of time in whole seconds. A day has 24 hours, whatever the host's time zone.
struct TimeSpan {
    std::int64_t seconds = 0;

    /// Reads words such as `7 days`, `1w 2d` or `3 hours ago`, and ISO 8601's `P7D` or `PT24H`. A
    /// sign says nothing. Throws Error, also for months and years, whose length varies.
    static TimeSpan parse(std::string_view text);

    /// In the largest of days, hours, minutes and seconds that gives a whole number: "7 days".
    std::string str() const;
};

} // namespace lockstep
