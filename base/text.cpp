#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <fmt/format.h>
#include <numeric>
#include <simdjson.h>

namespace lockstep {
namespace {

/// Counts insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> before(b.size() + 1);
    std::vector<std::size_t> previous(b.size() + 1);
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (std::size_t i = 1; i <= a.size(); ++i) {
        before.swap(previous);
        previous.swap(row);
        row[0] = i;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replace = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
            row[j] = std::min({previous[j] + 1, row[j - 1] + 1, replace});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                row[j] = std::min(row[j], before[j - 2] + 1);
            }
        }
    }
    return row.back();
}

/// The length of the printable character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
    const auto first = static_cast<unsigned char>(text[0]);
    if (first < 0x80) {
        return (first >= 0x20 && first != 0x7F) || first == '\n' || first == '\t' ? 1 : 0;
    }
    // UTF-8 sorts as its code points do, so ranges of characters are ranges of strings.
    const std::string_view character = text.substr(0, std::countl_one(first));
    const bool controls = character < "\u00A0";
    const bool reorders = (character > "\u2029" && character < "\u202F") ||
                          (character > "\u2065" && character < "\u206A");
    return controls || reorders || !simdjson::validate_utf8(character) ? 0 : character.size();
}

/// The kind of processor that a name in lower case holds as a word, as `faiss-gpu` does, or "".
std::string_view processor_in(std::string_view name) {
    while (!name.empty()) {
        const std::string_view word(name.begin(), std::ranges::find_if_not(name, is_letter));
        if (any_glob_matches("cpu gpu hpu ipu npu tpu xpu", word)) {
            return word;
        }
        name.remove_prefix(std::max<std::size_t>(word.size(), 1));
    }
    return "";
}

} // namespace

int hex_digit_value(char c) {
    // A table, since the digits of a hash defeat branch prediction.
    static constexpr auto values = [] {
        std::array<std::int16_t, 256> table{};
        table.fill(-1);
        for (std::int16_t value = 0; value < 16; ++value) {
            table[static_cast<unsigned char>("0123456789abcdef"[value])] = value;
            table[static_cast<unsigned char>("0123456789ABCDEF"[value])] = value;
        }
        return table;
    }();
    return values[static_cast<unsigned char>(c)];
}

std::string_view leading_word(std::string_view text, std::string_view punctuation) {
    const auto is_inside = [punctuation](char c) {
        return is_alphanumeric(c) || punctuation.find(c) != std::string_view::npos;
    };
    return {text.begin(), std::ranges::find_if_not(text, is_inside)};
}

bool is_word(std::string_view text, std::string_view punctuation) {
    return !text.empty() && leading_word(text, punctuation).size() == text.size();
}

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) {
        c = lower_case(c);
    }
    return lower;
}

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_space(text.front())) {
        text.remove_prefix(1);
    }
    while (!text.empty() && is_space(text.back())) {
        text.remove_suffix(1);
    }
    return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> fields;
    for (std::size_t end = text.find(separator); end != std::string_view::npos;
         end = text.find(separator)) {
        fields.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    fields.push_back(text);
    return fields;
}

std::vector<std::string_view> split_words(std::string_view text) {
    std::vector<std::string_view> words;
    for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
        const auto* end = std::find_if(text.begin(), text.end(), is_space);
        words.emplace_back(text.begin(), end);
    }
    return words;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        text.append(i == 0 ? "" : separator).append(parts[i]);
    }
    return text;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at = text.find(from); at != std::string_view::npos && !from.empty();
         at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [text](auto each) { return text.find(each) != text.npos; });
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [text](auto each) { return text.starts_with(each); });
}

bool any_glob_matches(std::string_view globs, std::string_view text) {
    return std::ranges::any_of(split_words(globs),
                               [text](auto glob) { return glob_matches(glob, text); });
}

bool glob_matches(std::string_view pattern, std::string_view text) {
    std::size_t star = pattern.find('*');
    if (star == std::string_view::npos) {
        return pattern == text;
    }
    if (!text.starts_with(pattern.substr(0, star))) {
        return false;
    }
    text.remove_prefix(star);
    pattern.remove_prefix(star + 1);
    while ((star = pattern.find('*')) != std::string_view::npos) {
        const std::size_t at = text.find(pattern.substr(0, star));
        if (at == std::string_view::npos) {
            return false;
        }
        text.remove_prefix(at + star);
        pattern.remove_prefix(star + 1);
    }
    return text.ends_with(pattern);
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
        return std::nullopt;
    }
    return value;
}

std::string list_in_words(const std::vector<std::string>& parts, std::string_view last) {
    if (parts.size() < 2) {
        return join(parts, "");
    }
    return fmt::format("{} {} {}", join({parts.begin(), parts.end() - 1}, ", "), last,
                       parts.back());
}

std::string list_first_in_words(std::vector<std::string> parts, std::size_t most,
                                std::string_view noun) {
    if (parts.size() > most) {
        const std::size_t rest = parts.size() - most;
        parts.resize(most);
        parts.push_back(noun.empty() ? std::to_string(rest) + " more" : count_of(rest, noun));
    }
    return list_in_words(parts);
}

std::vector<std::string> each_in_backticks(std::vector<std::string> parts) {
    for (std::string& part : parts) {
        part.insert(0, 1, '`').push_back('`');
    }
    return parts;
}

std::string count_of(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_size(std::uint64_t bytes) {
    if (bytes < 1000) {
        return fmt::format("{} B", bytes);
    }
    constexpr std::array units{"kB", "MB", "GB", "TB", "PB", "EB"};
    auto value = static_cast<double>(bytes) / 1000;
    std::size_t unit = 0;
    for (; value >= 999.5; ++unit) {
        value /= 1000;
    }
    return fmt::format("{:.{}f} {}", value, value < 99.95 ? 1 : 0, units[unit]);
}

std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& choices) {
    const auto folded = [](std::string_view text) { return replace_all(to_lower(text), "_", "-"); };
    // A version or an extra after a name is no part of it.
    const std::string wanted = folded(trim(word.substr(0, word.find_first_of("=<>!~[", 1))));
    const std::string_view processor = processor_in(wanted);
    std::size_t limit = std::clamp<std::size_t>(wanted.size() / 3, 1, 3) + 1;
    std::optional<std::string> best;
    for (const std::string& choice : choices) {
        if (choice.size() + limit <= wanted.size() || wanted.size() + limit <= choice.size()) {
            continue;
        }
        const std::string offered = folded(choice);
        const std::size_t distance = edit_distance(wanted, offered);
        // `gpu` is one letter from `cpu`, and no misspelling of it.
        if (distance < limit && (processor.empty() || processor_in(offered).empty() ||
                                 processor_in(offered) == processor)) {
            limit = distance;
            best = choice;
        }
    }
    return best;
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        if (const std::size_t length = printable_length(text)) {
            result.append(text.substr(0, length));
            text.remove_prefix(length);
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
            text.remove_prefix(1);
        }
    }
    return result;
}

std::string shell_quote(std::string_view text) {
    if (is_word(text, "_-+./:,@")) {
        return std::string(text);
    }
    return fmt::format("'{}'", replace_all(text, "'", "'\\''"));
}

} // namespace lockstep
