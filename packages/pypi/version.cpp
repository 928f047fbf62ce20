#include "packages/pypi/version.hpp"

#include "packages/scanner.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace lockstep::pypi {
namespace {

using Phase = Version::PreRelease::Phase;

bool is_separator(char c) {
    return c == '.' || c == '-' || c == '_';
}

bool is_number(std::string_view text) {
    return std::all_of(text.begin(), text.end(), is_digit);
}

std::string_view take_segment(std::string_view& local) {
    const auto segment = local.substr(0, local.find('.'));
    local.remove_prefix(std::min(local.size(), segment.size() + 1));
    return segment;
}

/// Numbers rank above words. They have no leading zeros, so the longer is the greater.
std::weak_ordering compare_local(std::string_view left, std::string_view right) {
    const auto key = [](std::string_view segment) {
        return std::pair(is_number(segment) ? segment.size() : 0, segment);
    };
    while (!left.empty() && !right.empty()) {
        if (const auto order = key(take_segment(left)) <=> key(take_segment(right));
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
        Version version(std::vector<std::uint64_t>{});
        if (!read_release(version)) {
            return std::nullopt;
        }
        if (!in_.at_end()) {
            read_suffixes(version);
            read_local(version.local_);
        }
        if (!in_.at_end() || overflowed_) {
            return std::nullopt;
        }
        return version;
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

    bool read_release(Version& version) {
        in_.take(lower_case(in_.peek()) == 'v' ? 1 : 0);
        auto first = read_number();
        if (first && in_.accept("!")) {
            version.epoch_ = *first;
            first = read_number();
        }
        if (!first) {
            return false;
        }
        version.release_.reserve(4);
        version.release_.push_back(*first);
        while (accept_before_digit('.')) {
            version.release_.push_back(read_number().value_or(0));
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

    void read_suffixes(Version& version) {
        if (const auto alpha = read_suffix({"alpha", "a"})) {
            version.pre_ = {Phase::alpha, *alpha};
        } else if (const auto beta = read_suffix({"beta", "b"})) {
            version.pre_ = {Phase::beta, *beta};
        } else if (const auto candidate = read_suffix({"rc", "c", "preview", "pre"})) {
            version.pre_ = {Phase::candidate, *candidate};
        }
        version.post_ =
            accept_before_digit('-') ? read_number() : read_suffix({"post", "rev", "r"});
        version.dev_ = read_suffix({"dev"});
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

Version::Version(std::vector<std::uint64_t> release) : release_(std::move(release)) {}

Version Version::parse(std::string_view text) {
    Parser parser(text, false);
    auto version = parser.parse();
    if (!version) {
        parser.fail();
    }
    return std::move(*version);
}

std::optional<Version> Version::try_parse(std::string_view text) {
    return Parser(text, false).parse();
}

std::optional<Version> Version::try_parse_lenient(std::string_view text) {
    return Parser(text, true).parse();
}

Version Version::without_local() const {
    Version version = *this;
    version.local_.clear();
    return version;
}

std::string Version::str() const {
    constexpr std::array<std::string_view, 3> phases{"a", "b", "rc"};
    std::string text = epoch_ == 0 ? "" : std::to_string(epoch_) + "!";
    for (const std::uint64_t number : release()) {
        text.append(std::to_string(number)).append(".");
    }
    text.pop_back();
    if (pre_) {
        text.append(phases.at(static_cast<std::size_t>(pre_->phase)))
            .append(std::to_string(pre_->number));
    }
    if (post_) {
        text.append(".post").append(std::to_string(*post_));
    }
    if (dev_) {
        text.append(".dev").append(std::to_string(*dev_));
    }
    if (!local_.empty()) {
        text.append("+").append(local_);
    }
    return text;
}

const std::vector<std::uint64_t>& Version::release() const {
    static const std::vector<std::uint64_t> zero{0};
    return release_.empty() ? zero : release_;
}

std::weak_ordering Version::compare_release(const Version& other) const {
    if (epoch_ != other.epoch_) {
        return epoch_ <=> other.epoch_;
    }
    const std::size_t length = std::max(release_.size(), other.release_.size());
    for (std::size_t i = 0; i < length; ++i) {
        const std::uint64_t ours = i < release_.size() ? release_[i] : 0;
        const std::uint64_t theirs = i < other.release_.size() ? other.release_[i] : 0;
        if (ours != theirs) {
            return ours <=> theirs;
        }
    }
    return std::weak_ordering::equivalent;
}

std::weak_ordering Version::compare_public(const Version& other) const {
    const auto order = compare_release(other);
    if (std::is_neq(order)) {
        return order;
    }
    return suffix_key(*this) <=> suffix_key(other);
}

std::weak_ordering Version::operator<=>(const Version& other) const {
    const auto order = compare_public(other);
    return std::is_neq(order) ? order : compare_local(local_, other.local_);
}

} // namespace lockstep::pypi
