#include "base/document/toml_value.hpp"

#include "base/document/toml_hints.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <toml++/toml.h>
#include <tuple>

namespace lockstep {
namespace {

using TextLines = std::vector<std::string_view>;

TextPosition position(const toml::source_position& place) {
    return {place.line, place.column};
}

std::string as_written(const TomlValue& value, const TextLines& lines) {
    const std::string_view line = lines.at(value.begin.line - 1);
    const std::string_view rest = line.substr(TextPosition{1, value.begin.column}.offset_in(line));
    return std::string(trim(rest.substr(0, rest.find_first_of(",]}#\n"))));
}

TomlValue convert(const toml::node& node, const TextLines& lines, std::string_view file);

void convert_members(TomlValue& value, const toml::table& table, const TextLines& lines) {
    value.items.reserve(table.size());
    for (const auto& [key, member] : table) {
        value.add(std::string(key.str()), convert(member, lines, value.file));
    }
    std::sort(value.items.begin(), value.items.end(), [](const auto& a, const auto& b) {
        return std::tie(a.begin.line, a.begin.column) < std::tie(b.begin.line, b.begin.column);
    });
}

TomlValue convert(const toml::node& node, const TextLines& lines, std::string_view file) {
    TomlValue value{
        .file = file, .begin = position(node.source().begin), .end = position(node.source().end)};
    if (const auto* string = node.as_string()) {
        value.type = TomlValue::Type::string;
        value.text = string->get();
    } else if (const auto* table = node.as_table()) {
        convert_members(value, *table, lines);
    } else if (const auto* array = node.as_array()) {
        value.type = TomlValue::Type::array;
        value.items.reserve(array->size());
        for (const toml::node& item : *array) {
            value.items.push_back(convert(item, lines, file));
        }
    } else if (const auto* integer = node.as_integer()) {
        value.type = TomlValue::Type::number;
        value.text = std::to_string(integer->get());
    } else if (const auto* boolean = node.as_boolean()) {
        value.type = TomlValue::Type::boolean;
        value.text = boolean->get() ? "true" : "false";
    } else {
        value.type = node.is_floating_point() ? TomlValue::Type::number : TomlValue::Type::date;
        value.text = as_written(value, lines);
    }
    return value;
}

std::string_view described(TomlValue::Type type) {
    static constexpr std::array words{"text",   "a number", "true or false",
                                      "a date", "a list",   "a table"};
    return words.at(static_cast<std::size_t>(type));
}

Error wrong_type(const TomlValue& value, std::string_view wanted) {
    const std::string subject = value.key.empty() ? "each item" : "`" + value.key + "`";
    const bool scalar = !value.is_array() && !value.is_table();
    return value.error(fmt::format("{} must be {}, not {}", subject, wanted,
                                   scalar ? "`" + value.text + "`" : described(value.type)));
}

} // namespace

std::size_t TextPosition::offset_in(std::string_view text) const {
    std::size_t offset = 0;
    for (unsigned passed = 1; passed < line; ++passed) {
        offset = text.find('\n', offset);
        if (offset++ == std::string_view::npos) {
            return text.size();
        }
    }
    for (unsigned passed = 1; passed < column && offset < text.size(); ++passed) {
        do {
            ++offset;
        } while (offset < text.size() && (text[offset] & 0xc0) == 0x80);
    }
    return offset;
}

Error input_error(Place place, const std::string& summary, std::vector<std::string> causes,
                  const std::string& hint) {
    for (std::string& cause : causes) {
        cause = without_secrets(cause);
    }
    place.line = std::max(place.line, 1U);
    return Error(ErrorCode::invalid_input, without_secrets(summary), std::move(causes),
                 without_secrets(hint))
        .at(std::move(place));
}

TomlValue TomlValue::parse(std::string_view text, std::string_view file) {
    try {
        return convert(toml::parse(text), split(text, '\n'), file);
    } catch (const toml::parse_error& failure) {
        const unsigned line = failure.source().begin.line;
        std::string problem =
            replace_all(without_secrets(failure.description()), "Error while", "while");
        const std::string hint = toml_syntax_hint(text, line, problem);
        // toml++ tells its faults apart only in words.
        const bool met_the_end = failure.description().find("end-of-file") != text.npos;
        throw TomlSyntaxError(input_error({std::string(file), line}, "this is not valid TOML",
                                          {std::move(problem)}, hint),
                              met_the_end);
    }
}

TomlValue TomlValue::of(std::string text) {
    return {.type = TomlValue::Type::string, .text = std::move(text)};
}

TomlValue TomlValue::of(const std::vector<std::string>& texts) {
    return array(transformed(texts, [](const std::string& item) { return of(item); }));
}

TomlValue TomlValue::array(std::vector<TomlValue> items) {
    return {.type = Type::array, .items = std::move(items)};
}

TomlValue TomlValue::string_here(std::string content) const {
    return {.type = Type::string, .text = std::move(content), .file = file, .begin = begin};
}

TomlValue TomlValue::of_number(std::uint64_t number) {
    return {.type = TomlValue::Type::number, .text = std::to_string(number)};
}

TomlValue TomlValue::of_boolean(bool value) {
    return {.type = TomlValue::Type::boolean, .text = value ? "true" : "false"};
}

void TomlValue::add(std::string name, TomlValue value) {
    value.key = std::move(name);
    items.push_back(std::move(value));
}

bool TomlValue::has_key(std::string_view name) const {
    const auto folded = [](char c) { return c == '_' ? '-' : is_letter(c) ? c | 0x20 : c; };
    return std::equal(key.begin(), key.end(), name.begin(), name.end(),
                      [&](char a, char b) { return folded(a) == folded(b); });
}

const TomlValue* TomlValue::find(std::string_view name) const {
    return first_where(items, [name](const TomlValue& item) { return item.has_key(name); });
}

const std::vector<TomlValue>& members_in(const TomlValue* table) {
    static const std::vector<TomlValue> none;
    return table == nullptr ? none : table->items;
}

std::vector<const TomlValue*> list_in(const TomlValue* value) {
    return value == nullptr ? std::vector<const TomlValue*>() : value->as_list();
}

const TomlValue* member_at(const TomlValue& document, std::string_view path) {
    const TomlValue* value = &document;
    for (const std::string_view key : split(path, '.')) {
        value = value == nullptr ? nullptr : value->find(key);
    }
    return value;
}

const std::string& TomlValue::as_text() const {
    if (is_array() || is_table() || type == TomlValue::Type::boolean) {
        throw wrong_type(*this, "text in quotes");
    }
    return text;
}

std::uint64_t TomlValue::as_count() const {
    const auto count = parse_unsigned(text);
    if (!count) {
        throw wrong_type(*this, "a whole number");
    }
    return *count;
}

bool TomlValue::as_boolean() const {
    if (text != "true" && text != "false") {
        throw wrong_type(*this, described(TomlValue::Type::boolean));
    }
    return text == "true";
}

const std::vector<TomlValue>& TomlValue::as_table() const {
    if (!is_table()) {
        throw wrong_type(*this, described(TomlValue::Type::table));
    }
    return items;
}

std::vector<const TomlValue*> TomlValue::as_list() const {
    if (!is_array()) {
        return {this};
    }
    return transformed(items, [](const TomlValue& item) { return &item; });
}

Error TomlValue::error(const std::string& summary, std::vector<std::string> causes,
                       const std::string& hint) const {
    return input_error(place(), summary, std::move(causes), hint);
}

Error TomlValue::unknown_key(const std::vector<std::string>& known) const {
    const auto close = nearest(to_lower(key), known);
    return error("unknown key `" + key + "`", {},
                 close ? "did you mean `" + *close + "`?"
                       : "the keys here are " + list_in_words(known));
}

bool TomlValue::operator==(const TomlValue& other) const {
    return type == other.type && text == other.text &&
           std::equal(items.begin(), items.end(), other.items.begin(), other.items.end(),
                      [](const auto& a, const auto& b) { return a.key == b.key && a == b; });
}

} // namespace lockstep
