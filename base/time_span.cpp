#include "base/time_span.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <optional>

namespace lockstep {
namespace {

struct TimeUnit {
    std::string_view spellings; ///< the one for a single unit first
    std::int64_t seconds = 0;
    bool is_exact = true;
};

constexpr std::int64_t day_length = 86400;
constexpr std::int64_t longest_span = 36500 * day_length;
constexpr std::array<TimeUnit, 7> time_units{{
    {"day days d", day_length},
    {"hour hours hr hrs h", 3600},
    {"minute minutes min mins m", 60},
    {"second seconds sec secs s", 1},
    {"week weeks wk wks w", 7 * day_length},
    {"month months mo mos", 30 * day_length, false},
    {"year years yr yrs y", 365 * day_length, false},
}};

/// Takes the longest run of characters that pass the test off the front of `rest`.
template <typename Test>
std::string_view take_run(std::string_view& rest, const Test& test) {
    const std::string_view run = rest.substr(
        0, static_cast<std::size_t>(std::ranges::find_if_not(rest, test) - rest.begin()));
    rest.remove_prefix(run.size());
    return run;
}

/// A decimal number in thousandths, or nothing.
std::optional<std::int64_t> take_amount(std::string_view& rest) {
    constexpr std::size_t most_digits = 9;
    const std::string_view whole = take_run(rest, is_digit);
    std::string fraction;
    if (rest.starts_with('.')) {
        rest.remove_prefix(1);
        fraction = take_run(rest, is_digit);
    }
    fraction.resize(3, '0');
    if (whole.empty() || whole.size() > most_digits) {
        return std::nullopt;
    }
    return static_cast<std::int64_t>(parse_unsigned(std::string(whole) + fraction).value_or(0));
}

/// ISO 8601's form in words, in which `M` means months before the `T` and minutes after it.
std::string iso_span_in_words(std::string_view lower) {
    const std::string_view days = take_field(lower, 't');
    return replace_all(days.substr(1), "m", "mo") + std::string(lower);
}

} // namespace

TimeSpan TimeSpan::parse(std::string_view text) {
    const auto invalid = [text](const std::string& cause, const std::string& hint) {
        return Error(ErrorCode::invalid_input,
                     fmt::format("invalid span of time `{}`", text.substr(0, 80)), {cause}, hint);
    };
    const std::string usual = "write one such as `7 days`, `24 hours` or `P7D`";
    std::string_view written = trim(text);
    written.remove_prefix(starts_with_any(written, {"+", "-"}) ? 1 : 0);
    written.remove_suffix(written.ends_with(" ago") ? 4 : 0);
    std::string words = to_lower(written);
    if (words.starts_with('p')) {
        words = iso_span_in_words(words);
    } else if (written.ends_with('M')) {
        words += 'o'; // Whoever writes `1M` means no minute.
    }
    const auto is_gap = [](char c) { return is_space(c) || c == ','; };
    TimeSpan span;
    bool is_exact = true;
    std::string_view rest = words;
    do {
        const auto amount = take_amount(rest);
        take_run(rest, is_space);
        const std::string_view name = take_run(rest, is_letter);
        const TimeUnit* unit = first_where(time_units, [name](const TimeUnit& each) {
            return contains(split_words(each.spellings), name);
        });
        if (!amount || unit == nullptr) {
            throw invalid("it takes numbers of weeks, days, hours, minutes or seconds", usual);
        }
        if (*amount / 1000 > (longest_span - span.seconds) / unit->seconds) {
            throw invalid("it is over a hundred years", usual);
        }
        span.seconds += *amount * unit->seconds / 1000;
        is_exact = is_exact && unit->is_exact;
        take_run(rest, is_gap);
    } while (!rest.empty());
    if (!is_exact) {
        throw invalid("months and years vary in length", fmt::format("write `{}`", span.str()));
    }
    return span;
}

std::string TimeSpan::str() const {
    const TimeUnit& unit = *first_where(
        time_units, [this](const TimeUnit& each) { return seconds % each.seconds == 0; });
    const std::int64_t count = seconds / unit.seconds;
    return fmt::format("{} {}", count, split_words(unit.spellings).at(count == 1 ? 0 : 1));
}

} // namespace lockstep
