#include "packages/conda/version.hpp"

#include "base/scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <vector>

namespace lockstep::conda {
namespace {

/// A run of digits or of other characters, in an order that is conda's.
struct Value {
    enum class Kind { star, dev, word, number, long_number, post };

    Kind kind = Value::Kind::number;
    std::uint64_t number = 0; ///< for a number beyond 64 bits, its length
    std::string_view text;    ///< empty for a `number`

    auto operator<=>(const Value&) const = default;
};

/// Where a run stands. A place that a version leaves out counts as the number 0.
struct RunPlace {
    bool local = false;
    std::uint16_t segment = 0; ///< the epoch is segment 0
    std::uint16_t run = 0;

    auto operator<=>(const RunPlace&) const = default;
};

struct Run {
    RunPlace place;
    Value value;
};

/// Keeps every RunPlace in range. No file name is nearly as long.
constexpr std::size_t max_length = 4096;

Value number_value(std::string_view digits) {
    if (const auto number = parse_unsigned(digits)) {
        return {.number = *number};
    }
    digits.remove_prefix(digits.find_first_not_of('0'));
    return {Value::Kind::long_number, digits.size(), digits};
}

Value read_value(Scanner& in) {
    if (is_digit(in.peek())) {
        return number_value(in.take_while(is_digit));
    }
    if (in.peek() == '*') {
        return {.kind = Value::Kind::star, .text = in.take_while([](char c) { return c == '*'; })};
    }
    const auto word = in.take_while([](char c) { return !is_digit(c) && c != '*'; });
    if (word == "post") {
        return {.kind = Value::Kind::post};
    }
    return {.kind = word == "dev" ? Value::Kind::dev : Value::Kind::word, .text = word};
}

/// Adds the runs of the segments in `text`; false if one is empty.
bool add_segments(std::vector<Run>& runs, std::string_view text, RunPlace place) {
    for (;; ++place.segment) {
        auto end = std::min(text.find_first_of("._"), text.size());
        // A final underscore is a word, which puts OpenSSL's `1.1.1_` before `1.1.1a`.
        if (!place.local && text.substr(end) == "_") {
            ++end;
        }
        if (end == 0) {
            return false;
        }
        Scanner in(text.substr(0, end), "segment");
        for (place.run = 0; !in.at_end(); ++place.run) {
            runs.push_back(
                {place, place.run == 0 && !is_digit(in.peek()) ? Value{} : read_value(in)});
        }
        if (end == text.size()) {
            return true;
        }
        text.remove_prefix(end + 1);
    }
}

std::weak_ordering compare_runs(std::span<const Run> left, std::span<const Run> right) {
    constexpr Value zero;
    auto a = left.begin();
    auto b = right.begin();
    while (a != left.end() || b != right.end()) {
        const bool in_left = b == right.end() || (a != left.end() && a->place <= b->place);
        const bool in_right = a == left.end() || (b != right.end() && b->place <= a->place);
        const auto order = (in_left ? (a++)->value : zero) <=> (in_right ? (b++)->value : zero);
        if (std::is_neq(order)) {
            return order;
        }
    }
    return std::weak_ordering::equivalent;
}

std::string written(const Value& value) {
    switch (value.kind) {
    case Value::Kind::number:
        return std::to_string(value.number);
    case Value::Kind::long_number:
        return std::string(value.text);
    case Value::Kind::post:
        return "inf";
    case Value::Kind::dev:
        return "'DEV'";
    default:
        return fmt::format("'{}'", value.text);
    }
}

} // namespace

/// Never moved or copied, because `runs` point into `folded`.
struct Version::Parts {
    std::string text;
    std::string folded;
    std::vector<Run> runs;

    /// Fills in the parts, or says what is wrong with the text.
    std::string_view read(std::string_view source) {
        if (source.empty() || source.size() > max_length) {
            return source.empty() ? "it is empty" : "it is too long";
        }
        text = source;
        folded = to_lower(source);
        if (!is_one_of('_', folded)) {
            std::ranges::replace(folded, '-', '_');
        }
        const auto is_allowed = [](char c) { return is_alphanumeric(c) || is_one_of(c, "._+!*"); };
        if (!std::ranges::all_of(folded, is_allowed)) {
            return "it holds a character other than letters, digits and `._+!`";
        }
        Scanner in(folded, "version");
        const bool has_epoch = !in.take_while(is_digit).empty() && in.peek() == '!';
        runs.reserve(6);
        runs.push_back({.value = has_epoch ? number_value(in.since(0)) : Value{}});
        in.move_to(has_epoch ? in.position() + 1 : 0);
        if (is_one_of('!', in.rest())) {
            return "`!` may only follow a number at the start";
        }
        const auto main = in.take(in.rest().find('+'));
        const bool has_local = in.accept("+");
        if (is_one_of('+', in.rest())) {
            return "it has more than one `+`";
        }
        const bool complete = add_segments(runs, main, {.segment = 1}) &&
                              (!has_local || add_segments(runs, in.rest(), {.local = true}));
        return complete ? "" : "it has an empty part";
    }
};

Version::Version() {
    static const Version zero = parse("0");
    parts_ = zero.parts_;
}

Version::Version(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

Version Version::parse(std::string_view text) {
    auto parts = std::make_shared<Parts>();
    if (const auto problem = parts->read(trim(text)); !problem.empty()) {
        Scanner(text, "conda version").fail(std::string(problem));
    }
    return Version(std::move(parts));
}

std::optional<Version> Version::try_parse(std::string_view text) {
    auto parts = std::make_shared<Parts>();
    if (!parts->read(trim(text)).empty()) {
        return std::nullopt;
    }
    return Version(std::move(parts));
}

const std::string& Version::str() const {
    return parts_->text;
}

std::string Version::components() const {
    std::string text;
    for (const Run& run : parts_->runs) {
        if (!run.place.local) {
            const std::string_view separator = run.place.run == 0 ? "], [" : ", ";
            text.append(text.empty() ? "[[" : separator).append(written(run.value));
        }
    }
    return text + "]]";
}

bool Version::starts_with(const Version& prefix) const {
    const std::span<const Run> wanted = prefix.parts_->runs;
    const Run& last = wanted.back();
    const auto& runs = parts_->runs;
    const auto at_last =
        std::ranges::find_if(runs, [&](const Run& run) { return run.place >= last.place; });
    if (std::is_neq(compare_runs({runs.begin(), at_last}, wanted.first(wanted.size() - 1)))) {
        return false;
    }
    const bool present = at_last != runs.end() && at_last->place == last.place;
    const Value value = present ? at_last->value : Value{};
    if (value.kind == Value::Kind::word && last.value.kind == Value::Kind::word) {
        return value.text.starts_with(last.value.text);
    }
    return value == last.value;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
    return compare_runs(parts_->runs, other.parts_->runs);
}

} // namespace lockstep::conda
