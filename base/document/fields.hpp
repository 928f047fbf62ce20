#pragma once

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"

#include <algorithm>
#include <functional>

namespace lockstep {

/// How one key of a TOML table is read into a record and written from it.
template <typename Record>
struct Field {
    std::string key;
    /// Replaces the member. Throws a located Error.
    std::function<void(Record&, const TomlValue&)> read;
    /// The member in normal form.
    std::function<TomlValue(const Record&)> write;
    /// Whether it is written even when it has its default.
    bool required = false;
};

/// A field for a member, from a reader of TOML values and a writer of them.
template <typename Record, typename Member, typename Read, typename Write>
Field<Record> field(std::string key, Member Record::* member, Read read, Write write) {
    return {
        std::move(key),
        [member, read = std::move(read)](Record& record, const TomlValue& value) {
            record.*member = read(value);
        },
        [member, write = std::move(write)](const Record& record) { return write(record.*member); }};
}

/// A field of a record's part, as a field of the whole record.
template <typename Record, typename Part>
Field<Record> in_part(Part Record::* part, Field<Part> inner) {
    return {std::move(inner.key),
            [part, read = std::move(inner.read)](Record& record, const TomlValue& value) {
                read(record.*part, value);
            },
            [part, write = std::move(inner.write)](const Record& record) {
                return write(record.*part);
            },
            inner.required};
}

template <typename Record>
Field<Record> required(Field<Record> plain) {
    plain.required = true;
    return plain;
}

/// All the keys of one kind of table.
template <typename Record>
class Fields {
public:
    Fields(std::initializer_list<Field<Record>> rows) : rows_(rows) {
        const Record blank{};
        for (const Field<Record>& row : rows_) {
            defaults_.push_back(row.write(blank));
        }
    }

    const std::vector<Field<Record>>& rows() const { return rows_; }

    std::vector<std::string> keys() const { return transformed(rows_, &Field<Record>::key); }

    /// Reads every member but those named in `others`. Throws Error for an unknown key.
    void read(Record& record, const TomlValue& table,
              const std::vector<std::string>& others = {}) const {
        std::vector<bool> seen(rows_.size());
        for (const TomlValue& value : table.as_table()) {
            const auto row = std::find_if(rows_.begin(), rows_.end(),
                                          [&](const auto& r) { return value.has_key(r.key); });
            if (row == rows_.end()) {
                expect_other(value, others);
            } else if (seen[row - rows_.begin()]) {
                throw value.error("`" + row->key + "` is set twice");
            } else {
                seen[row - rows_.begin()] = true;
                row->read(record, value);
            }
        }
    }

    /// Leaves out defaults, so that a field added later does not change what was written before.
    TomlValue write(const Record& record) const {
        TomlValue table;
        for (std::size_t i = 0; i < rows_.size(); ++i) {
            TomlValue value = rows_[i].write(record);
            if (rows_[i].required || value != defaults_[i]) {
                table.add(rows_[i].key, std::move(value));
            }
        }
        return table;
    }

private:
    void expect_other(const TomlValue& value, const std::vector<std::string>& others) const {
        if (std::any_of(others.begin(), others.end(), [&](auto& k) { return value.has_key(k); })) {
            return;
        }
        std::vector<std::string> known = keys();
        known.insert(known.begin(), others.begin(), others.end());
        throw value.unknown_key(known);
    }

    std::vector<Field<Record>> rows_;
    std::vector<TomlValue> defaults_;
};

/// The place of a value among `names`, whatever its letter case. Throws a located Error.
std::size_t read_choice(const TomlValue& value, const std::vector<std::string>& names);

/// A field for an enumeration, whose `names` are in the order of its values.
template <typename Record, typename Enum>
Field<Record> choice(std::string key, Enum Record::* member,
                     const std::vector<std::string>& names) {
    return field(
        std::move(key), member,
        [names](const TomlValue& value) { return static_cast<Enum>(read_choice(value, names)); },
        [names](Enum value) { return TomlValue::of(names.at(static_cast<std::size_t>(value))); });
}

/// Text as a lock may hold it: valid UTF-8 without control characters or passwords.
TomlValue write_text(const std::string& text);
TomlValue write_texts(const std::vector<std::string>& texts);

// The parsers of text that may be anything.
std::string verbatim(const std::string& text);
std::string trimmed_text(const std::string& text);

/// Makes a reader of one text from its parser.
template <typename Parse>
auto text_of(Parse parse) {
    return [parse](const TomlValue& value) { return value.parsed(parse); };
}

/// Makes a reader of a list from the parser of its items.
template <typename Parse>
auto list_of(Parse parse) {
    return [parse](const TomlValue& value) {
        return transformed(value.as_list(),
                           [&](const TomlValue* item) { return item->parsed(parse); });
    };
}

} // namespace lockstep
