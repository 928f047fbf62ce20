#include "base/document/toml_text.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

bool needs_header(const TomlValue& value) {
    return value.is_table() || (!value.items.empty() && value.items.front().is_table());
}

void append_assignment(std::string& out, const TomlValue& value) {
    out += toml_key(value.key) + " = ";
    if (value.items.size() < 2) {
        out += toml_inline(value) + "\n";
        return;
    }
    out += "[\n";
    for (const TomlValue& item : value.items) {
        out += "    " + toml_inline(item) + ",\n";
    }
    out += "]\n";
}

} // namespace

std::string toml_quote(std::string_view text) {
    std::string quoted = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\') {
            quoted += {'\\', c};
        } else if (is_control(c)) {
            quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
        } else {
            quoted += c;
        }
    }
    return quoted += '"';
}

std::string toml_key(std::string_view key) {
    return is_word(key, "-_") ? std::string(key) : toml_quote(key);
}

std::string toml_inline(const TomlValue& value) {
    if (value.type == TomlValue::Type::string) {
        // Markers hold double quotes, and read better without the backslashes.
        const auto is_literal = [](char c) { return c >= ' ' && c < 0x7f && c != '\''; };
        const bool as_literal = value.text.find('"') != std::string::npos &&
                                std::all_of(value.text.begin(), value.text.end(), is_literal);
        return as_literal ? "'" + value.text + "'" : toml_quote(value.text);
    }
    if (!value.is_array() && !value.is_table()) {
        return value.text;
    }
    std::vector<std::string> parts;
    parts.reserve(value.items.size());
    for (const TomlValue& item : value.items) {
        parts.push_back((value.is_table() ? toml_key(item.key) + " = " : "") + toml_inline(item));
    }
    return value.is_table() ? "{ " + join(parts, ", ") + " }" : "[" + join(parts, ", ") + "]";
}

void append_toml_table(std::string& out, const std::string& path, const TomlValue& table) {
    for (const TomlValue& value : table.items) {
        if (!needs_header(value)) {
            append_assignment(out, value);
        }
    }
    for (const TomlValue& value : table.items) {
        if (!needs_header(value)) {
            continue;
        }
        const std::string inner = path + "." + toml_key(value.key);
        for (const TomlValue* row : value.as_list()) {
            out += value.is_table() ? "\n[" + inner + "]\n" : "\n[[" + inner + "]]\n";
            append_toml_table(out, inner, *row);
        }
    }
}

void reject_conflict_markers(std::string_view text, std::string_view file,
                             const std::string& hint) {
    unsigned number = 0;
    for (const std::string_view line : split(text, '\n')) {
        ++number;
        if (line.starts_with("<<<<<<<") || line.starts_with("=======") ||
            line.starts_with(">>>>>>>") || line.starts_with("|||||||")) {
            throw input_error(
                {std::string(file), number}, "the file holds an unresolved merge conflict",
                {fmt::format("this line is a conflict marker, `{}`", line.substr(0, 7))}, hint);
        }
    }
}

} // namespace lockstep
