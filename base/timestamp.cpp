#include "base/timestamp.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <chrono>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr std::int64_t seconds_per_day = 86400;

/// Takes fields off the front of a text, and remembers whether any was wrong.
struct DateFields {
    std::string_view rest;
    bool valid = true;

    bool skip(std::string_view choices) {
        const bool found = !rest.empty() && choices.find(rest[0]) != std::string_view::npos;
        rest.remove_prefix(found ? 1 : 0);
        return found;
    }
    void require(std::string_view choices) { valid = skip(choices) && valid; }
    int number(std::size_t digits, unsigned most) {
        const std::uint64_t value = parse_unsigned(rest.substr(0, digits)).value_or(most + 1);
        valid = valid && rest.size() >= digits && value <= most;
        rest.remove_prefix(std::min(digits, rest.size()));
        return static_cast<int>(value);
    }
};

/// The seconds from midnight UTC.
int read_time(DateFields& fields) {
    int seconds = fields.number(2, 23) * 3600;
    fields.require(":");
    seconds += fields.number(2, 59) * 60;
    if (fields.skip(":")) {
        seconds += fields.number(2, 60);
    }
    if (fields.skip(".")) {
        while (fields.skip("0123456789")) {
        }
    }
    const bool behind = fields.skip("-");
    if (behind || fields.skip("+")) {
        int offset = fields.number(2, 23) * 3600;
        fields.skip(":");
        offset += fields.number(2, 59) * 60;
        return behind ? seconds + offset : seconds - offset;
    }
    fields.skip("Zz");
    return seconds;
}

} // namespace

Timestamp Timestamp::parse(std::string_view text) {
    DateFields fields{trim(text)};
    const std::chrono::year year(fields.number(4, 9999));
    fields.require("-");
    const int month = fields.number(2, 12);
    fields.require("-");
    const std::chrono::year_month_day date = year / month / fields.number(2, 31);
    const std::int64_t time = fields.skip("Tt ") ? read_time(fields) : seconds_per_day - 1;
    if (!fields.valid || !fields.rest.empty() || !date.ok()) {
        throw Error(ErrorCode::invalid_input, fmt::format("invalid date `{}`", text.substr(0, 80)),
                    {}, "write it as `2026-03-01` or `2026-03-01T12:00:00Z`");
    }
    return {std::chrono::sys_days(date).time_since_epoch().count() * seconds_per_day + time};
}

std::string Timestamp::date() const {
    const std::chrono::sys_seconds moment{std::chrono::seconds(seconds)};
    const std::chrono::year_month_day day(std::chrono::floor<std::chrono::days>(moment));
    return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(day.year()),
                       static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
}

std::string Timestamp::str() const {
    const std::int64_t time = (seconds % seconds_per_day + seconds_per_day) % seconds_per_day;
    return fmt::format("{}T{:02}:{:02}:{:02}Z", date(), time / 3600, time / 60 % 60, time % 60);
}

} // namespace lockstep
