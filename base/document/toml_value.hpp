#pragma once

#include "base/error.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lockstep {

/// A place in a text. Lines and columns count from 1, columns in characters.
struct TextPosition {
    unsigned line = 0;
    unsigned column = 0;

    /// The byte at this place in `text`, which is UTF-8.
    std::size_t offset_in(std::string_view text) const;
};

/// An `invalid_input` failure whose summary starts with `file:line:`. Secrets in the words are left
/// out.
Error input_error(Place place, const std::string& summary, std::vector<std::string> causes = {},
                  const std::string& hint = {});

/// Text that is not TOML.
struct TomlSyntaxError : Error {
    TomlSyntaxError(Error error, bool at_end) : Error(std::move(error)), met_the_end(at_end) {}
    bool met_the_end; ///< the text ended where the parser needed more
};

/// A TOML value that knows where it was written. Tables keep the order of their keys.
struct TomlValue {
    enum class Type { string, number, boolean, date, array, table };

    Type type = Type::table;
    std::string key;  ///< its name in the table that holds it
    std::string text; ///< a scalar; fractions and dates as written, so that `3.10` is not 3.1
    std::vector<TomlValue> items;
    std::string_view file;
    TextPosition begin;
    TextPosition end; ///< just past the value, or past the header of a table that has one

    /// Reads UTF-8 with LF line ends. `file` must outlive the result. Throws Error.
    static TomlValue parse(std::string_view text, std::string_view file);

    static TomlValue of(std::string text);
    static TomlValue of(const std::vector<std::string>& texts);
    static TomlValue of_number(std::uint64_t number);
    static TomlValue of_boolean(bool value);
    static TomlValue array(std::vector<TomlValue> items = {});
    /// A string at this value's place, so that a failure to parse it is located.
    TomlValue string_here(std::string content) const;
    void add(std::string name, TomlValue value);

    bool is_table() const { return type == Type::table; }
    bool is_array() const { return type == Type::array; }
    /// Whether the key is `name` once letter case and `_` for `-` are set aside.
    bool has_key(std::string_view name) const;
    /// The member for which `has_key` holds, or null.
    const TomlValue* find(std::string_view name) const;

    // Each throws a located Error for a value of another type.
    /// A string, or a number or date that lacks its quotes.
    const std::string& as_text() const;
    std::uint64_t as_count() const;
    bool as_boolean() const;
    const std::vector<TomlValue>& as_table() const;
    /// The items of an array. Any other value is a list of one.
    std::vector<const TomlValue*> as_list() const;

    /// `read(as_text())`, with any failure placed at this value.
    template <typename Read>
    std::invoke_result_t<Read, const std::string&> parsed(const Read& read) const {
        const std::string& written = as_text();
        try {
            return read(written);
        } catch (const Error& failure) {
            throw error(failure.what(), failure.causes(), failure.hint());
        }
    }

    Place place() const { return {std::string(file), begin.line}; }
    /// An `input_error` at this value.
    Error error(const std::string& summary, std::vector<std::string> causes = {},
                const std::string& hint = {}) const;
    /// The failure for a key that is none of `known`, naming the nearest.
    Error unknown_key(const std::vector<std::string>& known) const;

    /// Compares values, not their own keys or places.
    bool operator==(const TomlValue& other) const;
};

// For a value that may be absent, which is null and holds nothing.
const std::vector<TomlValue>& members_in(const TomlValue* table);
std::vector<const TomlValue*> list_in(const TomlValue* value);

/// The value at a dotted path such as `tool.poetry.name`, or null.
const TomlValue* member_at(const TomlValue& document, std::string_view path);

} // namespace lockstep
