#include "lockfiles/toml_editor.hpp"

#include "base/text.hpp"
#include "lockfiles/toml_text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// What stands before a member's own key on its line: an indent, and the start of a dotted key.
std::string key_prefix(std::string_view line_up_to_value) {
    const std::string_view key = line_up_to_value.substr(0, line_up_to_value.rfind('='));
    const std::size_t dot = key.rfind('.');
    return std::string(key.substr(0, dot == key.npos ? key.find_first_not_of(" \t") : dot + 1));
}

} // namespace

TomlEditor::TomlEditor(std::string_view bytes, std::string file)
    : file_(std::move(file)), text_(decode_text(bytes)),
      has_mark_(bytes.starts_with(byte_order_mark)), has_crlf_(bytes.find('\r') != bytes.npos),
      document_(TomlValue::parse(text_, file_)) {}

std::string TomlEditor::bytes() const {
    return std::string(has_mark_ ? byte_order_mark : "") +
           (has_crlf_ ? replace_all(text_, "\n", "\r\n") : text_);
}

void TomlEditor::splice(std::size_t begin, std::size_t end, std::string_view replacement) {
    text_.replace(begin, end - begin, replacement);
    document_ = TomlValue::parse(text_, file_);
}

std::size_t TomlEditor::line_start(std::size_t offset) const {
    return offset == 0 ? 0 : text_.rfind('\n', offset - 1) + 1;
}

std::size_t TomlEditor::line_end(std::size_t offset) const {
    return std::min(text_.find('\n', offset), text_.size());
}

std::size_t TomlEditor::skip_blanks(std::size_t offset) const {
    return std::min(text_.find_first_not_of(" \t", offset), text_.size());
}

std::size_t TomlEditor::next_token(std::size_t offset) const {
    while (offset < text_.size() && (is_space(text_[offset]) || text_[offset] == '#')) {
        offset = text_[offset] == '#' ? line_end(offset) : offset + 1;
    }
    return offset;
}

bool TomlEditor::is_inline(const TomlValue& table) const {
    return &table != &document_ && text_[at(table.begin)] == '{';
}

void TomlEditor::append_item(const TomlValue& table, const std::string& path,
                             const std::string& key, const std::string& item) {
    const std::string quoted = toml_inline(TomlValue::of(item));
    const TomlValue* list = table.find(key);
    if (list == nullptr) {
        insert_member(table, path, key + " = [" + quoted + "]");
    } else if (list->is_array()) {
        extend_list(*list, quoted);
    } else {
        splice(at(list->begin), at(list->end), "[" + toml_inline(*list) + ", " + quoted + "]");
    }
}

void TomlEditor::extend_list(const TomlValue& list, const std::string& quoted) {
    const std::size_t closing = at(list.end) - 1;
    const std::size_t last_line = line_start(closing);
    const bool closes_alone = skip_blanks(last_line) == closing;
    if (list.items.empty()) {
        const std::size_t place = closes_alone ? last_line : closing;
        splice(place, place, closes_alone ? "    " + quoted + ",\n" : quoted);
        return;
    }
    const std::size_t last_end = at(list.items.back().end);
    if (!closes_alone) {
        splice(last_end, last_end, ", " + quoted);
        return;
    }
    const std::size_t row = line_start(at(list.items.back().begin));
    const bool has_comma = text_[next_token(last_end)] == ',';
    splice(last_end, last_line,
           (has_comma ? "" : ",") + text_.substr(last_end, last_line - last_end) +
               text_.substr(row, skip_blanks(row) - row) + quoted + (has_comma ? ",\n" : "\n"));
}

void TomlEditor::append_inline_member(const TomlValue& table, const std::string& assignment) {
    const std::size_t place = text_.find_last_not_of(" \t", at(table.end) - 2) + 1;
    splice(place, place, (table.items.empty() ? " " : ", ") + assignment);
}

void TomlEditor::insert_member(const TomlValue& table, const std::string& path,
                               const std::string& assignment) {
    if (is_inline(table)) {
        append_inline_member(table, assignment);
        return;
    }
    const auto last = std::find_if(table.items.rbegin(), table.items.rend(), [](const auto& value) {
        return !value.is_table() && (value.items.empty() || !value.items.front().is_table());
    });
    if (last != table.items.rend()) {
        const std::size_t start = line_start(at(last->begin));
        const std::size_t place = line_end(at(last->end));
        splice(place, place,
               "\n" + key_prefix(text_.substr(start, at(last->begin) - start)) + assignment);
    } else if (&table == &document_) {
        splice(0, 0, assignment + "\n\n");
    } else if (const auto header = text_.substr(at(table.begin), at(table.end) - at(table.begin));
               std::count(header.begin(), header.end(), '.') ==
               std::count(path.begin(), path.end(), '.')) {
        const std::size_t place = line_end(at(table.begin));
        splice(place, place, "\n" + assignment);
    } else {
        // The table exists only through the header of one inside it.
        append_block("[" + path + "]\n" + assignment + "\n");
    }
}

void TomlEditor::remove_item(const TomlValue& list, const TomlValue& item) {
    std::size_t begin = at(item.begin);
    std::size_t end = at(item.end);
    if (!list.is_array()) {
        splice(begin, end, "[]");
        return;
    }
    const bool starts_line = skip_blanks(line_start(begin)) == begin;
    std::string kept;
    if (const std::size_t comma = next_token(end); text_[comma] == ',') {
        kept = comma == skip_blanks(end) ? "" : text_.substr(end, comma - end);
        end = comma + 1;
    }
    const std::size_t next = skip_blanks(end);
    const bool item_follows = text_[next] != ']' && text_[next] != '\n' && text_[next] != '#';
    if (starts_line && text_[next] == '\n' && kept.empty()) {
        splice(line_start(begin), next + 1, "");
    } else if (starts_line || item_follows) {
        splice(begin, next, kept);
    } else {
        begin = text_.find_last_not_of(" \t", begin - 1) + 1;
        const bool drops_comma = text_[begin - 1] == ',' && text_[next] == ']';
        splice(drops_comma ? begin - 1 : begin, end, kept);
    }
}

void TomlEditor::replace_text(const TomlValue& value, const std::string& text) {
    splice(at(value.begin), at(value.end), toml_inline(TomlValue::of(text)));
}

void TomlEditor::append_block(const std::string& lines) {
    const char* gap = text_.empty() || text_.ends_with("\n\n") ? ""
                      : text_.ends_with('\n')                  ? "\n"
                                                               : "\n\n";
    splice(text_.size(), text_.size(), gap + lines);
}

} // namespace lockstep
