#include "base/document/toml_hints.hpp"

#include "base/document/toml_text.hpp"
#include "base/document/toml_value.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <cstddef>
#include <fmt/format.h>
#include <toml++/toml.h>
#include <vector>

namespace lockstep {
namespace {

std::string_view line_at(std::string_view text, unsigned line) {
    const std::string_view rest = text.substr(TextPosition{line, 1}.offset_in(text));
    return trim(rest.substr(0, rest.find('\n')));
}

/// 0 if there is none.
unsigned first_faulty_line(std::string_view text) {
    try {
        static_cast<void>(toml::parse(text));
        return 0;
    } catch (const toml::parse_error& failure) {
        return failure.source().begin.line;
    }
}

/// The value without quotes that `rest` starts with. An item may be `jax[cpu]` or `numpy>=1,<2`.
std::string_view bare_value(std::string_view rest, bool is_item) {
    std::size_t end = 1;
    for (int depth = 0; end < rest.size(); ++end) {
        const char c = rest[end];
        const bool ends_item =
            c == ']' || c == '}' ||
            (c == ',' && !starts_with_any(trim(rest.substr(end + 1)), {"<", ">", "=", "!", "~"}));
        if ((c == '#' && is_space(rest[end - 1])) || (is_item && depth == 0 && ends_item)) {
            break;
        }
        depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    }
    return trim(rest.substr(0, end));
}

/// `value` as TOML. What may be several values, or has lost one of its quotes, stays as it is.
std::string as_toml_value(std::string_view value, bool is_item) {
    if (std::string lower = to_lower(value); lower == "true" || lower == "false") {
        return lower;
    }
    const std::vector<std::string_view> words = split_words(value);
    const bool is_several =
        is_item ? words.size() > 1 && is_letter(words[1][0]) : words[0].ends_with(',');
    return is_several || contains_any(value, {"\"", "'"}) ||
                   first_faulty_line(fmt::format("a = {}", value)) == 0
               ? std::string(value)
               : toml_quote(value);
}

/// `line` with quotes around each value that needs them. It sets a key, or else continues a list.
std::string with_quoted_values(std::string_view line) {
    const std::string_view after_key = line.substr(leading_word(line, "-_. \t\"'").size());
    bool in_key = after_key.starts_with('=') && !after_key.starts_with("==");
    std::string brackets = in_key ? "" : "[";
    std::string result;
    while (!line.empty()) {
        const char c = line[0];
        std::size_t length = 1;
        if (c == '#') {
            length = line.size();
        } else if (c == '"' || c == '\'') {
            length = std::min(line.find(c, 1), line.size() - 1) + 1;
        } else if (in_key) {
            in_key = c != '=';
        } else if (c == '[' || c == '{' || c == ',') {
            brackets.append(c == ',' ? 0 : 1, c);
            in_key = brackets.ends_with('{');
        } else if ((c == ']' || c == '}') && !brackets.empty()) {
            brackets.pop_back();
        } else if (!is_space(c)) {
            const std::string_view value = bare_value(line, !brackets.empty());
            result += as_toml_value(value, !brackets.empty());
            line.remove_prefix(value.size());
            continue;
        }
        result += line.substr(0, length);
        line.remove_prefix(length);
    }
    return result;
}

/// The lines to write, from `line` on, or "" unless they make all of `text` valid.
std::string missing_quotes_hint(std::string text, unsigned line) {
    constexpr std::size_t most_lines = 200;
    std::vector<std::string> lines;
    bool adds_quotes = false;
    for (; line != 0; line = first_faulty_line(text)) {
        const std::string_view written = line_at(text, line);
        const std::string mended = with_quoted_values(written);
        // Quotes would make a faulty heading valid, but that of another table.
        if (mended == written || written.starts_with('[') || lines.size() == most_lines) {
            return "";
        }
        adds_quotes = adds_quotes || mended.size() > written.size();
        lines.push_back(without_secrets(mended));
        text.replace(static_cast<std::size_t>(written.data() - text.data()), written.size(),
                     mended);
    }
    return fmt::format("{}: write {}", adds_quotes ? "put quotes around text" : "use lower case",
                       list_first_in_words(each_in_backticks(lines), 3, "more line"));
}

} // namespace

std::string toml_syntax_hint(std::string_view text, unsigned line, std::string_view problem) {
    const std::string_view written = line_at(text, line);
    if (contains_any(problem, {"utf-8"})) {
        return "save the file as UTF-8";
    }
    if (contains_any(written, {"“", "”", "‘", "’"})) {
        return "replace the curly quotes with straight ones: \"";
    }
    if (written.starts_with("```")) {
        return "delete this line, which marks a code block on a web page";
    }
    if (contains_any(written, {"\u00a0"})) {
        return "the line holds a no-break space; type it again with plain spaces";
    }
    if (contains_any(problem, {"redefine"})) {
        return "a key or table may appear only once; join the two";
    }
    if (std::string hint = missing_quotes_hint(std::string(text), std::max(line, 1U));
        !hint.empty()) {
        return hint;
    }
    if (contains_any(problem, {"expected comma"})) {
        return "put a comma between the items of a list, and close the list with `]`";
    }
    if (contains_any(problem, {"escape"})) {
        return "put text that holds a backslash in single quotes";
    }
    return R"(write settings as `python = "3.12"` and lists as `pypi = ["torch", "numpy"]`)";
}

} // namespace lockstep
