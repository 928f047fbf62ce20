#include "interop/import/specs/newer_toml.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::interop {
namespace {

/// The length of the string that `text` starts with, quotes included.
std::size_t toml_string_length(std::string_view text) {
    const char quote = text.front();
    const std::string closing(text.starts_with(std::string(3, quote)) ? 3 : 1, quote);
    std::size_t at = closing.size();
    while (at < text.size() && !text.substr(at).starts_with(closing)) {
        at += quote == '"' && text[at] == '\\' ? 2 : 1;
    }
    // The text of a string of several lines may itself end with quotes.
    return std::min(closing.size() == 3 ? text.find_first_not_of(quote, at) : at + 1, text.size());
}

/// The line ends that an inline table loses are put back at the next one outside it.
std::string with_inline_tables_joined(std::string_view text) {
    std::string joined;
    std::string brackets;
    std::size_t lost_lines = 0;
    while (!text.empty()) {
        const char next = text.front();
        const bool is_in_table = brackets.ends_with('{');
        const std::size_t length = next == '"' || next == '\'' ? toml_string_length(text)
                                   : next == '#' ? std::min(text.find('\n'), text.size())
                                                 : 1;
        if (next == '{' || next == '[') {
            brackets += next;
        } else if ((next == '}' || next == ']') && !brackets.empty()) {
            brackets.pop_back();
            const std::size_t last = joined.find_last_not_of(" \t");
            joined.resize(is_in_table && joined[last] == ',' ? last : joined.size());
        }
        if (next == '\n' && is_in_table) {
            ++lost_lines;
            joined += ' ';
        } else if (next == '\n') {
            joined.append(1 + std::exchange(lost_lines, 0), '\n');
        } else if (next != '#' || !is_in_table) {
            joined += text.substr(0, length);
        }
        text.remove_prefix(length);
    }
    return joined;
}

} // namespace

TomlValue parse_newer_toml(std::string_view text, std::string_view file) {
    return TomlValue::parse(with_inline_tables_joined(text), file);
}

} // namespace lockstep::interop
