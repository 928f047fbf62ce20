#include "packages/conda/pattern.hpp"

#include <fmt/format.h>
#include <regex.h>

#include <algorithm>
#include <map>
#include <optional>

namespace lockstep::conda {
namespace {

// regcomp copies whatever is repeated and has no limits of its own, so it is given only small
// expressions in which no group is repeated.
constexpr std::size_t max_pattern_length = 200;
constexpr std::size_t max_operators = 16;
constexpr std::uint64_t max_count = 16;

/// Rewrites the common part of Python's syntax as a POSIX extended expression.
class Translator {
public:
    explicit Translator(std::string_view body) : in_(body, "regular expression") {}

    std::optional<std::string> translate() {
        while (!in_.at_end()) {
            if (!(is_one_of(in_.peek(), "*+?{") ? add_repeat() : add_atom())) {
                return std::nullopt;
            }
        }
        if (operators_ > max_operators || depth_ != 0) {
            return std::nullopt;
        }
        return fmt::format("^({})$", posix_);
    }

private:
    enum class Last { nothing, character, group };

    bool add_repeat() {
        const std::size_t start = in_.position();
        const auto op = in_.take(1);
        if (op == "{") {
            do {
                const auto digits = in_.take_while(is_digit);
                if (digits.size() > 2 || parse_unsigned(digits) > max_count) {
                    return false;
                }
            } while (in_.accept(","));
            if (!in_.accept("}")) {
                return false;
            }
        }
        const bool allowed = last_ == Last::character || (last_ == Last::group && op == "?");
        posix_ += in_.since(start);
        in_.accept("?"); // Laziness does not change whether a text matches.
        last_ = Last::nothing;
        ++operators_;
        return allowed;
    }

    bool add_atom() {
        const char c = in_.take(1).front();
        last_ = Last::character;
        if (c == '\\') {
            return add_escape(false);
        }
        posix_ += c;
        if (c == '(' || c == '|') {
            depth_ += c == '(' ? 1 : 0;
            in_.accept(c == '(' ? "?:" : "");
            last_ = Last::nothing;
            ++operators_;
        } else if (c == ')') {
            last_ = Last::group;
            return depth_-- > 0;
        }
        return c == '[' ? add_class() : c != '^' && c != '$';
    }

    bool add_class() {
        posix_ += in_.accept("^") ? "^" : "";
        if (in_.peek() == ']') {
            return false;
        }
        while (!in_.at_end() && in_.peek() != ']' && in_.peek() != '[') {
            if (!in_.accept("\\")) {
                posix_ += in_.take(1);
            } else if (!add_escape(true)) {
                return false;
            }
        }
        posix_ += ']';
        return in_.accept("]");
    }

    bool add_escape(bool in_class) {
        const auto escaped = in_.take(1);
        if (escaped == "d" || escaped == "w") {
            const std::string_view members = escaped == "d" ? "0-9" : "0-9A-Za-z_";
            posix_ += in_class ? std::string(members) : fmt::format("[{}]", members);
            return true;
        }
        posix_ += fmt::format(fmt::runtime(in_class ? "[.{}.]" : "[[.{}.]]"), escaped);
        return !escaped.empty() && !is_alphanumeric(escaped.front());
    }

    Scanner in_;
    std::string posix_;
    Last last_ = Last::nothing;
    std::size_t operators_ = 0;
    int depth_ = 0;
};

class Regex {
public:
    explicit Regex(std::string_view pattern) {
        if (pattern.size() <= max_pattern_length &&
            std::none_of(pattern.begin(), pattern.end(), is_control)) {
            const auto posix = Translator(pattern.substr(1, pattern.size() - 2)).translate();
            usable_ = posix && regcomp(&compiled_, posix->c_str(), REG_EXTENDED | REG_NOSUB) == 0;
        }
    }
    Regex(const Regex&) = delete;
    Regex& operator=(const Regex&) = delete;
    ~Regex() {
        if (usable_) {
            regfree(&compiled_);
        }
    }

    bool usable() const { return usable_; }
    bool matches(const std::string& text) const {
        return usable_ && regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
    }

private:
    regex_t compiled_{};
    bool usable_ = false;
};

/// A spec is matched against every build of a package, so each thread keeps what it compiled.
const Regex& compiled(const std::string& pattern) {
    constexpr std::size_t max_cached = 64;
    thread_local std::map<std::string, Regex> cache;
    if (cache.size() > max_cached) {
        cache.clear();
    }
    return cache.try_emplace(pattern, pattern).first->second;
}

} // namespace

std::string_view read_regex(Scanner& scanner) {
    const auto end = scanner.rest().find('$');
    if (end == std::string_view::npos) {
        scanner.fail("`^` starts a regular expression, but no `$` ends it",
                     "for a range of versions, write it as in `>=1.2,<2`");
    }
    const auto pattern = scanner.take(end + 1);
    if (!compiled(std::string(pattern)).usable()) {
        scanner.fail(fmt::format("the regular expression {} is malformed or too complex",
                                 in_backticks(pattern)),
                     "look-arounds, back-references and repeated groups are not supported; a "
                     "pattern such as `cuda*` often does");
    }
    return pattern;
}

bool pattern_matches(const std::string& pattern, const std::string& text) {
    if (pattern.starts_with('^') && pattern.ends_with('$')) {
        return compiled(pattern).matches(text);
    }
    return glob_matches(pattern, text);
}

} // namespace lockstep::conda
