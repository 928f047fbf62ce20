#include "packages/pypi/version.hpp"

#include "base/scanner.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace lockstep::pypi {
namespace {

using Phase = Version::PreRelease::Phase;

constexpr std::size_t key_numbers = 4;
constexpr std::uint64_t key_limit = 0xffff;

std::size_t key_shift(std::size_t place) {
    return 16 * (key_numbers - 1 - place);
}

bool is_separator(char c) {
    return c == '.' || c == '-' || c == '_';
}

bool is_number(std::string_view text) {
    return std::ranges::all_of(text, is_digit);
}

/// Numbers rank above words. They have no leading zeros, so the longer is the greater.
std::weak_ordering compare_local(std::string_view left, std::string_view right) {
    const auto key = [](std::string_view segment) {
        return std::pair(is_number(segment) ? segment.size() : 0, segment);
    };
    while (!left.empty() && !right.empty()) {
        if (const auto order = key(take_field(left, '.')) <=> key(take_field(right, '.'));
            std::is_neq(order)) {
            return order;
        }
    }
    return left.size() <=> right.size();
}

/// Sorts the suffixes of one release: `.dev1`, `a1.dev1`, `a1`, `a1.post1`, none, `.post1`.
auto suffix_key(const Version& version) {
    const bool only_dev = version.dev() && !version.pre() && !version.post();
    return std::tuple(!only_dev, !version.pre(), version.pre().value_or(Version::PreRelease{}),
                      version.post(), !version.dev(), version.dev().value_or(0));
}

} // namespace

/// Reports failure without throwing, because old index pages hold many invalid versions.
class Version::Parser {
public:
    Parser(std::string_view text, bool lenient) : in_(trim(text), "version"), lenient_(lenient) {}

    std::optional<Version> parse() {
        Details version;
        if (!read_release(version)) {
            return std::nullopt;
        }
        if (!in_.at_end()) {
            read_suffixes(version);
            read_local(version.local);
        }
        if (!in_.at_end() || overflowed_) {
            return std::nullopt;
        }
        return Version(std::move(version));
    }

    /// Says why `parse` gave nothing.
    [[noreturn]] void fail() const {
        if (overflowed_) {
            in_.fail("a number in it does not fit in 64 bits");
        }
        in_.expected(has_release_ ? "the end of the version" : "a number",
                     "versions look like `2.10.0`, `1.4rc1` or `2.10.0+cpu`");
    }

private:
    std::optional<std::uint64_t> read_number() {
        const auto digits = in_.take_while(is_digit);
        if (digits.empty()) {
            return std::nullopt;
        }
        const auto number = parse_unsigned(digits);
        overflowed_ = overflowed_ || !number;
        return number.value_or(0);
    }

    /// Moves past `mark` if a digit follows it.
    bool accept_before_digit(char mark) {
        const auto rest = in_.rest();
        return rest.size() > 1 && rest[0] == mark && is_digit(rest[1]) && !in_.take(1).empty();
    }

    bool read_release(Details& version) {
        in_.take(lower_case(in_.peek()) == 'v' ? 1 : 0);
        auto first = read_number();
        if (first && in_.accept("!")) {
            version.epoch = *first;
            first = read_number();
        }
        if (!first) {
            return false;
        }
        version.release.push_back(*first);
        while (accept_before_digit('.')) {
            version.release.push_back(read_number().value_or(0));
        }
        has_release_ = true;
        return true;
    }

    /// Reads a suffix such as `.post1`, where both separators and the number are optional.
    std::optional<std::uint64_t> read_suffix(std::initializer_list<std::string_view> spellings) {
        const std::size_t skipped = is_separator(in_.peek()) ? 1 : 0;
        for (const std::string_view word : spellings) {
            if (equals_ignoring_case(in_.rest().substr(skipped, word.size()), word)) {
                in_.take(skipped + word.size());
                in_.take(is_separator(in_.peek()) ? 1 : 0);
                return read_number().value_or(0);
            }
        }
        return std::nullopt;
    }

    void read_suffixes(Details& version) {
        if (const auto alpha = read_suffix({"alpha", "a"})) {
            version.pre = {Phase::alpha, *alpha};
        } else if (const auto beta = read_suffix({"beta", "b"})) {
            version.pre = {Phase::beta, *beta};
        } else if (const auto candidate = read_suffix({"rc", "c", "preview", "pre"})) {
            version.pre = {Phase::candidate, *candidate};
        }
        version.post = accept_before_digit('-') ? read_number() : read_suffix({"post", "rev", "r"});
        version.dev = read_suffix({"dev"});
    }

    void read_local(std::string& local) {
        const auto continues = [&](char c) {
            return c == '+' ? local.empty() || lenient_ : !local.empty() && is_separator(c);
        };
        while (in_.rest().size() > 1 && continues(in_.peek()) && is_alphanumeric(in_.rest()[1])) {
            in_.take(1);
            auto segment = in_.take_while(is_alphanumeric);
            if (is_number(segment)) {
                segment.remove_prefix(std::min(segment.find_first_not_of('0'), segment.size() - 1));
            }
            local.append(local.empty() ? "" : ".").append(to_lower(segment));
        }
    }

    Scanner in_;
    bool lenient_;
    bool has_release_ = false;
    bool overflowed_ = false;
};

Version::Version(Details all) : details_(std::make_shared<const Details>(std::move(all))) {
    bool is_beyond = epoch() != 0;
    for (std::size_t place = 0; place < key_numbers; ++place) {
        is_beyond = is_beyond || number(place) >= key_limit;
        key_ |= (is_beyond ? key_limit : number(place)) << key_shift(place);
    }
}

std::optional<Version> Version::parse_plain(std::string_view text) {
    Version version;
    std::uint64_t number = 0;
    bool has_digit = false;
    for (const char c : text) {
        if (is_digit(c) && number * 10 + (c - '0') < key_limit) {
            number = number * 10 + (c - '0');
            has_digit = true;
        } else if (c == '.' && std::exchange(has_digit, false) && version.size_ < key_numbers) {
            version.key_ |= std::exchange(number, 0) << key_shift(version.size_++ - 1);
        } else {
            return std::nullopt;
        }
    }
    version.key_ |= number << key_shift(version.size_ - 1);
    return has_digit ? std::optional(std::move(version)) : std::nullopt;
}

Version Version::parse(std::string_view text) {
    if (auto version = try_parse(text)) {
        return std::move(*version);
    }
    Parser parser(text, false);
    parser.parse();
    parser.fail();
}

std::optional<Version> Version::try_parse(std::string_view text) {
    auto version = parse_plain(text);
    return version ? std::move(version) : Parser(text, false).parse();
}

std::optional<Version> Version::try_parse_lenient(std::string_view text) {
    auto version = parse_plain(text);
    return version ? std::move(version) : Parser(text, true).parse();
}

Version Version::without_local() const {
    if (local().empty()) {
        return *this;
    }
    Details all = *details_;
    all.local.clear();
    return Version(std::move(all));
}

std::string Version::str() const {
    constexpr std::array<std::string_view, 3> phases{"a", "b", "rc"};
    const Details& all = details();
    std::string text = all.epoch == 0 ? "" : std::to_string(all.epoch) + "!";
    for (std::size_t place = 0; place < release_size(); ++place) {
        text.append(place == 0 ? "" : ".").append(std::to_string(number(place)));
    }
    if (all.pre) {
        text.append(phases.at(static_cast<std::size_t>(all.pre->phase)))
            .append(std::to_string(all.pre->number));
    }
    if (all.post) {
        text.append(".post").append(std::to_string(*all.post));
    }
    if (all.dev) {
        text.append(".dev").append(std::to_string(*all.dev));
    }
    if (!all.local.empty()) {
        text.append("+").append(all.local);
    }
    return text;
}

const Version::Details& Version::details() const {
    static const Details none;
    return details_ ? *details_ : none;
}

std::uint64_t Version::number(std::size_t place) const {
    if (place >= release_size()) {
        return 0;
    }
    return details_ ? details_->release[place] : (key_ >> key_shift(place)) & key_limit;
}

std::vector<std::uint64_t> Version::release() const {
    std::vector<std::uint64_t> numbers(release_size());
    for (std::size_t place = 0; place < numbers.size(); ++place) {
        numbers[place] = number(place);
    }
    return numbers;
}

std::weak_ordering Version::compare_details(const Version& other, Depth depth) const {
    std::weak_ordering order = epoch() <=> other.epoch();
    const std::size_t length = std::max(release_size(), other.release_size());
    for (std::size_t place = 0; std::is_eq(order) && place < length; ++place) {
        order = number(place) <=> other.number(place);
    }
    if (std::is_eq(order) && depth >= Depth::suffixes) {
        order = suffix_key(*this) <=> suffix_key(other);
    }
    return std::is_eq(order) && depth == Depth::local ? compare_local(local(), other.local())
                                                      : order;
}

} // namespace lockstep::pypi
