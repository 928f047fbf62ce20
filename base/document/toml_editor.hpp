#pragma once

#include "base/document/toml_value.hpp"

namespace lockstep {

/// The keys that lead to a value.
using TomlPath = std::vector<std::string>;

/// Changes values in a TOML text, and leaves every other byte as it was. Each edit reads the text
/// anew, which ends the life of every TomlValue taken from `document`.
class TomlEditor {
public:
    /// Reads text as saved by any editor. Throws Error with `file` and the line. With a dotted
    /// `root_table`, which must be there, that table stands for the document and paths start at it.
    TomlEditor(std::string_view bytes, std::string file, std::string_view root_table = {});
    TomlEditor(const TomlEditor&) = delete;
    TomlEditor& operator=(const TomlEditor&) = delete;

    /// Changes the root table, for a file in which several are edited.
    void set_root(std::string_view root_table) { root_table_ = root_table; }
    const TomlValue& document() const;
    /// UTF-8, with the byte order mark and line ends that it came with.
    std::string bytes() const;

    /// Adds an item at the end of a table's list, in that list's layout, making the list if there
    /// is none. `path` is the table's dotted name below the root table.
    void append_item(const TomlValue& table, const std::string& path, const std::string& key,
                     const std::string& item);
    /// Keeps the comments beside the item.
    void remove_item(const TomlValue& list, const TomlValue& item);
    /// Adds a table's lines, with its whole header, after the root table's last and an empty one.
    /// Tables of pins, being long, stay last.
    void append_block(const std::string& lines);
    /// Adds `key = value` to a table that is written between braces.
    void append_inline_member(const TomlValue& table, const std::string& assignment);
    bool is_inline(const TomlValue& table) const;

    /// Null if there is none. A key spelled exactly so goes before one that `has_key` accepts.
    const TomlValue* find(const TomlPath& path) const;
    /// Like `append_item`, for the list at `path`. One that grows long gets a line for each item.
    void append_items(const TomlPath& path, const std::vector<std::string>& items);
    void replace_values(std::vector<std::pair<const TomlValue*, TomlValue>> replacements);
    /// Replaces or adds each of `members`, by its exact key, making the table if there is none. A
    /// member that is there as a table outside braces keeps the keys that are not given.
    void set_members(const TomlPath& path, const TomlValue& members);
    /// Of a table outside braces, keeps the comments that have lines of their own.
    void remove_member(const TomlValue& table, const TomlValue& member);
    /// Adds whole lines, after an empty one, below the root table's last setting.
    void insert_above_tables(const std::string& lines);

private:
    void extend_list(const TomlValue& list, const std::vector<std::string>& quoted);
    const TomlValue* last_assignment(const TomlValue& table) const;
    std::size_t start_of_pins() const;
    std::size_t end_of_root() const;
    std::string whole_name(const std::string& path) const;
    bool has_header(const TomlValue& table, const std::string& path) const;
    void make_table(const TomlPath& path, const TomlValue& members);
    void insert_members(const TomlValue& table, const std::string& path,
                        const std::vector<std::string>& assignments);
    void splice(std::size_t begin, std::size_t end, std::string_view replacement);
    std::size_t at(TextPosition position) const { return position.offset_in(text_); }
    std::size_t line_start(std::size_t offset) const;
    std::size_t line_end(std::size_t offset) const;
    std::size_t skip_blanks(std::size_t offset) const;
    std::size_t next_token(std::size_t offset) const;

    std::string file_;
    std::string root_table_;
    std::string text_;
    bool has_mark_;
    bool has_crlf_;
    TomlValue document_;
};

} // namespace lockstep
