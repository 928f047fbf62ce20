#pragma once

#include "base/viewed.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Character classes and case are ASCII's, whatever the locale.
constexpr bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
constexpr bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool is_alphanumeric(char c) {
    return is_digit(c) || is_letter(c);
}
constexpr bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}
constexpr bool is_control(char c) {
    return static_cast<unsigned char>(c) < ' ' || c == '\x7f';
}
constexpr bool is_hex_digit(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}
constexpr char lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
/// -1 for anything but a hexadecimal digit.
int hex_digit_value(char c);
constexpr bool is_lower_hex(std::string_view text) {
    return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// The letters, digits and characters of `punctuation` that `text` starts with.
std::string_view leading_word(std::string_view text LOCKSTEP_VIEWED, std::string_view punctuation);
/// Whether `text` is one such word, and not empty.
bool is_word(std::string_view text, std::string_view punctuation);

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text LOCKSTEP_VIEWED);
/// Keeps empty fields: splitting "" gives one.
std::vector<std::string_view> split(std::string_view text LOCKSTEP_VIEWED, char separator);
/// Takes the first field off the front of `text`, and its separator with it.
constexpr std::string_view take_field(std::string_view& text, char separator) {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(field.size() + (field.size() < text.size() ? 1 : 0));
    return field;
}
/// Splits at runs of white space and gives no empty field.
std::vector<std::string_view> split_words(std::string_view text LOCKSTEP_VIEWED);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> phrases);
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts);
/// `*` stands for any run of characters.
bool glob_matches(std::string_view pattern, std::string_view text);
/// `globs` has them between spaces.
bool any_glob_matches(std::string_view globs, std::string_view text);
/// Nothing unless `text` is all digits and fits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// "a", "a and b", "a, b and c".
std::string list_in_words(const std::vector<std::string>& parts, std::string_view last = "and");
/// The first `most` parts, and a count of the rest: "a, b and 3 more", or with the noun "other
/// path", "a, b and 3 other paths".
std::string list_first_in_words(std::vector<std::string> parts, std::size_t most,
                                std::string_view noun = "");
std::vector<std::string> each_in_backticks(std::vector<std::string> parts);
/// "1 package", "2 packages".
std::string count_of(std::uint64_t count, std::string_view noun);
/// "512 B", "3.4 MB": decimal units, as indexes use.
std::string format_size(std::uint64_t bytes);
/// The choice that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& choices);

/// Writes control characters other than line ends and tabs, and invalid UTF-8, as `\xNN`, so
/// that text from an index cannot drive a terminal.
std::string printable(std::string_view text);
/// One word for a POSIX shell.
std::string shell_quote(std::string_view text);

} // namespace lockstep
