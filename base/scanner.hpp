#pragma once

#include "base/text.hpp"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace lockstep {

/// How deeply parentheses may nest in a marker or a conda version spec.
inline constexpr int max_nesting = 64;

/// A reading position in one line of a package language, and the errors that point at it.
class Scanner {
public:
    /// `kind` names the whole text in errors, as in "invalid requirement".
    Scanner(std::string_view text, std::string_view kind) : text_(text), kind_(kind) {}

    std::size_t position() const { return position_; }
    void move_to(std::size_t position) { position_ = position; }
    bool at_end() const { return position_ == text_.size(); }
    /// The next character, or NUL at the end.
    char peek() const { return at_end() ? '\0' : text_[position_]; }
    std::string_view rest() const { return text_.substr(position_); }
    std::string_view since(std::size_t start) const {
        return text_.substr(start, position_ - start);
    }

    /// Takes up to `length` characters.
    std::string_view take(std::size_t length) {
        const auto taken = text_.substr(position_, length);
        position_ += taken.size();
        return taken;
    }
    template <typename Predicate>
    std::string_view take_while(Predicate wanted) {
        const std::size_t start = position_;
        while (!at_end() && wanted(text_[position_])) {
            ++position_;
        }
        return since(start);
    }
    /// Moves past `token` if it comes next.
    bool accept(std::string_view token) {
        const bool found = rest().starts_with(token);
        position_ += found ? token.size() : 0;
        return found;
    }
    /// Whether there was any.
    bool skip_spaces() { return !take_while(is_space).empty(); }

    /// Throws an Error that quotes the text and gives `problem` as its cause.
    [[noreturn]] void fail(const std::string& problem, std::string hint = {}) const;
    /// Fails with what was expected at this position, and what is there instead.
    [[noreturn]] void expected(std::string_view what, std::string hint = {}) const;
    /// Fails if `depth` open parentheses are more than `max_nesting`.
    void check_nesting(int depth) const;

private:
    std::string_view text_;
    std::string_view kind_;
    std::size_t position_ = 0;
};

/// `text` in backticks, fit for a message: short, printable and without credentials.
std::string in_backticks(std::string_view text);

constexpr bool is_one_of(char c, std::string_view characters) {
    return characters.find(c) != std::string_view::npos;
}
constexpr bool equals_ignoring_case(std::string_view left, std::string_view right) {
    return left.size() == right.size() &&
           std::equal(left.begin(), left.end(), right.begin(),
                      [](char a, char b) { return lower_case(a) == lower_case(b); });
}
/// Whether `text` is a digest of `length` hexadecimal digits.
inline bool is_hex_digest(std::string_view text, std::size_t length) {
    return text.size() == length &&
           std::all_of(text.begin(), text.end(), [](char c) { return is_hex_digit(c); });
}

} // namespace lockstep
