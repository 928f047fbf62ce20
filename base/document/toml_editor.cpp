#include "base/document/toml_editor.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace lockstep {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// What stands before a member's own key on its line: an indent, and the start of a dotted key.
std::string key_prefix(std::string_view line_up_to_value) {
    std::string_view key = line_up_to_value.substr(0, line_up_to_value.rfind('='));
    key = key.substr(0, key.find_last_not_of(" \t") + 1);
    if (key.ends_with('"') || key.ends_with('\'')) {
        return std::string(key.substr(0, key.rfind(key.back(), key.size() - 2)));
    }
    const std::size_t dot = key.rfind('.');
    return std::string(key.substr(0, dot == key.npos ? key.find_first_not_of(" \t") : dot + 1));
}

constexpr std::size_t widest_value = 80;

/// On one line, but for a long list, which may also span lines between braces.
std::string laid_out(const TomlValue& value) {
    std::string line = toml_inline(value);
    if (line.size() <= widest_value || (value.is_array() && value.items.size() < 2)) {
        return line;
    }
    std::vector<std::string> parts;
    parts.reserve(value.items.size());
    for (const TomlValue& item : value.items) {
        parts.push_back((value.is_table() ? toml_key(item.key) + " = " : "") + laid_out(item));
    }
    return value.is_table()   ? "{ " + join(parts, ", ") + " }"
           : value.is_array() ? "[\n    " + join(parts, ",\n    ") + ",\n]"
                              : line;
}

std::string assignment_of(const TomlValue& member) {
    return toml_key(member.key) + " = " + laid_out(member);
}

std::string header_of(const TomlPath& path) {
    return join(transformed(path, toml_key), ".");
}

TomlValue table_holding(const std::string& key, TomlValue value) {
    TomlValue table;
    table.add(key, std::move(value));
    return table;
}

} // namespace

TomlEditor::TomlEditor(std::string_view bytes, std::string file, std::string_view root_table)
    : file_(std::move(file)), root_table_(root_table), text_(decode_text(bytes, file_)),
      has_mark_(bytes.starts_with(byte_order_mark)), has_crlf_(bytes.find('\r') != bytes.npos),
      document_(TomlValue::parse(text_, file_)) {}

const TomlValue& TomlEditor::document() const {
    const TomlValue* root = root_table_.empty() ? &document_ : member_at(document_, root_table_);
    if (root == nullptr) {
        throw input_error({file_}, "the file has no `[" + root_table_ + "]`");
    }
    return *root;
}

std::string TomlEditor::whole_name(const std::string& path) const {
    return root_table_ + (root_table_.empty() || path.empty() ? "" : ".") + path;
}

/// False for a table that exists only through the header of one inside it.
bool TomlEditor::has_header(const TomlValue& table, const std::string& path) const {
    const std::string header = text_.substr(at(table.begin), at(table.end) - at(table.begin));
    return std::ranges::count(header, '.') == std::ranges::count(whole_name(path), '.');
}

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
        insert_members(table, path, {key + " = [" + quoted + "]"});
    } else if (list->is_array()) {
        extend_list(*list, {quoted});
    } else {
        splice(at(list->begin), at(list->end), "[" + toml_inline(*list) + ", " + quoted + "]");
    }
}

void TomlEditor::extend_list(const TomlValue& list, const std::vector<std::string>& quoted) {
    const std::size_t closing = at(list.end) - 1;
    const std::size_t last_line = line_start(closing);
    const bool closes_alone = skip_blanks(last_line) == closing;
    if (list.items.empty()) {
        const std::size_t place = closes_alone ? last_line : closing;
        splice(place, place,
               closes_alone ? "    " + join(quoted, ",\n    ") + ",\n" : join(quoted, ", "));
        return;
    }
    const std::size_t last_end = at(list.items.back().end);
    if (!closes_alone) {
        splice(last_end, last_end, ", " + join(quoted, ", "));
        return;
    }
    const std::size_t row = line_start(at(list.items.back().begin));
    const bool has_comma = text_[next_token(last_end)] == ',';
    const std::string indent = text_.substr(row, skip_blanks(row) - row);
    splice(last_end, last_line,
           (has_comma ? "" : ",") + text_.substr(last_end, last_line - last_end) + indent +
               join(quoted, ",\n" + indent) + (has_comma ? ",\n" : "\n"));
}

void TomlEditor::append_inline_member(const TomlValue& table, const std::string& assignment) {
    const std::size_t place = text_.find_last_not_of(" \t", at(table.end) - 2) + 1;
    splice(place, place, (table.items.empty() ? " " : ", ") + assignment);
}

const TomlValue* TomlEditor::last_assignment(const TomlValue& table) const {
    const auto last =
        std::find_if(table.items.rbegin(), table.items.rend(), [&](const auto& value) {
            return value.is_table() ? is_inline(value)
                                    : value.items.empty() || !value.items.front().is_table();
        });
    return last == table.items.rend() ? nullptr : &*last;
}

void TomlEditor::insert_members(const TomlValue& table, const std::string& path,
                                const std::vector<std::string>& assignments) {
    if (is_inline(table)) {
        append_inline_member(table, join(assignments, ", "));
        return;
    }
    const std::string assignment = join(assignments, "\n");
    if (const TomlValue* last = last_assignment(table)) {
        const std::size_t start = line_start(at(last->begin));
        const std::size_t place = line_end(at(last->end));
        const std::string gap = "\n" + key_prefix(text_.substr(start, at(last->begin) - start));
        splice(place, place, gap + join(assignments, gap));
    } else if (&table == &document_) {
        splice(0, 0, assignment + "\n\n");
    } else if (has_header(table, path)) {
        const std::size_t place = line_end(at(table.begin));
        splice(place, place, "\n" + assignment);
    } else {
        append_block("[" + whole_name(path) + "]\n" + assignment + "\n");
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

/// Where the first header of a table of pins is, with the comments above it; else the end.
std::size_t TomlEditor::start_of_pins() const {
    std::vector<const TomlValue*> scopes{&document()};
    for (const TomlValue& target : members_in(document().find("targets"))) {
        scopes.push_back(&target);
    }
    std::size_t start = text_.size();
    for (const TomlValue* scope : scopes) {
        for (const TomlValue* pins : {scope->find("pypi-pins"), scope->find("conda-pins")}) {
            if (pins != nullptr && pins->is_table() && text_[at(pins->begin)] == '[') {
                start = std::min(start, line_start(at(pins->begin)));
            }
        }
    }
    while (start != 0 && start != text_.size() && text_[line_start(start - 1)] == '#') {
        start = line_start(start - 1);
    }
    return start;
}

/// Where the next header after the root table's last value is, with the comments above it; else the
/// end.
std::size_t TomlEditor::end_of_root() const {
    TextPosition last;
    for (std::vector<const TomlValue*> pending{&document()}; !pending.empty();) {
        const TomlValue& value = *pending.back();
        pending.pop_back();
        last = value.end.line > last.line ? value.end : last;
        for (const TomlValue& item : value.items) {
            pending.push_back(&item);
        }
    }
    std::size_t start = next_token(line_end(at(last)));
    if (root_table_.empty() || text_[start] != '[') {
        return text_.size();
    }
    start = line_start(start);
    while (text_[line_start(start - 1)] == '#') {
        start = line_start(start - 1);
    }
    return start;
}

void TomlEditor::append_block(const std::string& lines) {
    const bool holds_pins = lines.substr(0, lines.find('\n')).ends_with("-pins]");
    const std::size_t place = std::min(end_of_root(), holds_pins ? text_.size() : start_of_pins());
    if (place != text_.size()) {
        splice(place, place, lines + "\n");
        return;
    }
    const char* gap = text_.empty() || text_.ends_with("\n\n") ? ""
                      : text_.ends_with('\n')                  ? "\n"
                                                               : "\n\n";
    splice(text_.size(), text_.size(), gap + lines);
}

const TomlValue* TomlEditor::find(const TomlPath& path) const {
    const TomlValue* value = &document();
    for (auto key = path.begin(); key != path.end() && value != nullptr; ++key) {
        const TomlValue* exact =
            first_where(value->items, [&](const TomlValue& item) { return item.key == *key; });
        value = exact != nullptr ? exact : value->find(*key);
    }
    return value;
}

void TomlEditor::append_items(const TomlPath& path, const std::vector<std::string>& items) {
    if (items.empty()) {
        return;
    }
    const TomlValue* list = find(path);
    TomlValue whole = TomlValue::array();
    for (const TomlValue* item : list_in(list)) {
        whole.items.push_back(*item);
    }
    std::vector<std::string> quoted;
    for (const std::string& item : items) {
        quoted.push_back(toml_inline(whole.items.emplace_back(TomlValue::of(item))));
    }
    if (list == nullptr) {
        set_members({path.begin(), path.end() - 1}, table_holding(path.back(), whole));
    } else if (!list->is_array() || list->begin.line == list->end.line) {
        replace_values({{list, whole}});
    } else {
        extend_list(*list, quoted);
    }
}

void TomlEditor::replace_values(std::vector<std::pair<const TomlValue*, TomlValue>> replacements) {
    if (replacements.empty()) {
        return;
    }
    std::sort(replacements.begin(), replacements.end(), [](const auto& a, const auto& b) {
        return std::tie(a.first->begin.line, a.first->begin.column) <
               std::tie(b.first->begin.line, b.first->begin.column);
    });
    std::string text;
    std::size_t copied = 0;
    for (const auto& [old, value] : replacements) {
        text.append(text_, copied, at(old->begin) - copied).append(laid_out(value));
        copied = at(old->end);
    }
    splice(0, copied, text);
}

void TomlEditor::make_table(const TomlPath& path, const TomlValue& members) {
    TomlPath outer = path;
    TomlValue nested = members;
    while (find(outer) == nullptr || !find(outer)->is_table()) {
        nested = table_holding(outer.back(), std::move(nested));
        outer.pop_back();
    }
    if (const TomlValue* value = find({path.begin(), path.begin() + std::ssize(outer) + 1})) {
        replace_values({{value, nested.items.front()}});
    } else if (is_inline(*find(outer))) {
        append_inline_member(*find(outer), assignment_of(nested.items.front()));
    } else {
        TomlPath spelled = path;
        for (; !outer.empty(); outer.pop_back()) {
            spelled[outer.size() - 1] = find(outer)->key;
        }
        std::string block = "[" + whole_name(header_of(spelled)) + "]\n";
        for (const TomlValue& member : members.items) {
            block += assignment_of(member) + "\n";
        }
        append_block(block);
    }
}

void TomlEditor::set_members(const TomlPath& path, const TomlValue& members) {
    if (members.items.empty()) {
        return;
    }
    if (find(path) == nullptr || !find(path)->is_table()) {
        make_table(path, members);
        return;
    }
    std::map<std::string_view, const TomlValue*> present;
    for (const TomlValue& member : find(path)->items) {
        present[member.key] = &member;
    }
    std::vector<std::pair<const TomlValue*, TomlValue>> replacements;
    std::vector<std::string> assignments;
    std::vector<const TomlValue*> tables;
    for (const TomlValue& member : members.items) {
        const auto old = present.find(member.key);
        if (old == present.end()) {
            assignments.push_back(assignment_of(member));
        } else if (old->second->is_table() && !is_inline(*old->second)) {
            tables.push_back(&member);
        } else if (*old->second != member) {
            replacements.emplace_back(old->second, member);
        }
    }
    replace_values(std::move(replacements));
    if (!assignments.empty()) {
        insert_members(*find(path), header_of(path), assignments);
    }
    for (const TomlValue* table : tables) {
        TomlPath inner = path;
        inner.push_back(table->key);
        set_members(inner, *table);
    }
}

void TomlEditor::remove_member(const TomlValue& table, const TomlValue& member) {
    if (is_inline(table)) {
        TomlValue rest = table;
        std::erase_if(rest.items, [&](const TomlValue& item) { return item.key == member.key; });
        replace_values({{&table, rest}});
        return;
    }
    std::map<std::size_t, std::size_t> lines; // from the start of each to its end
    for (std::vector<const TomlValue*> pending{&member}; !pending.empty();) {
        const TomlValue& value = *pending.back();
        pending.pop_back();
        const std::size_t start = line_start(at(value.begin));
        const bool has_headers = value.is_array() && !value.items.empty() &&
                                 value.items.front().is_table() && !is_inline(value.items.front());
        if (!has_headers && (!value.is_table() || is_inline(value))) {
            lines[start] = line_end(at(value.end));
            continue;
        }
        if (text_[skip_blanks(start)] == '[') {
            const bool has_gap = start >= 2 && text_[start - 2] == '\n';
            lines[start - (has_gap ? 1 : 0)] = line_end(start);
        }
        for (const TomlValue& item : value.items) {
            pending.push_back(&item);
        }
    }
    std::string rest;
    std::size_t kept_from = 0;
    for (const auto& [start, end] : lines) {
        rest += text_.substr(kept_from, start - std::min(start, kept_from));
        kept_from = std::min(end + 1, text_.size());
    }
    splice(0, kept_from, rest);
}

void TomlEditor::insert_above_tables(const std::string& lines) {
    const TomlValue& root = document();
    if (const TomlValue* last = last_assignment(root)) {
        const std::size_t place = line_end(at(last->end));
        splice(place, place, "\n\n" + std::string(trim(lines)));
    } else if (root_table_.empty()) {
        splice(0, 0, lines + "\n");
    } else {
        insert_members(root, "", {std::string(trim(lines))});
    }
}

} // namespace lockstep
