#pragma once

#include "base/document/fields.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <map>
#include <set>

namespace lockstep {

// The pieces of which the manifest's settings are made. Each parser throws Error.

/// `false` and `""` let a target switch off what the shared settings set.
bool is_switched_off(const TomlValue& value);

/// A normalised project name.
std::string parse_project(const std::string& text);
std::string parse_conda_name(const std::string& text);

enum class Order { kept, sorted };

/// A list of names in which a repeat adds nothing.
template <typename Record>
Field<Record> names(std::string key, std::vector<std::string> Record::* member,
                    std::string (*parse)(const std::string&), Order order) {
    const auto read = [=](const TomlValue& value) {
        std::vector<std::string> unique;
        for (const std::string& name : list_of(parse)(value)) {
            add_once(unique, name);
        }
        return order == Order::sorted ? sort_unique(std::move(unique)) : unique;
    };
    return field(std::move(key), member, read, write_texts);
}

template <typename Record, typename Request>
Field<Record> requests(const std::string& key, std::vector<Request> Record::* member) {
    const auto read = [key](const TomlValue& value) {
        if (value.is_table()) {
            throw value.error("`" + key + "` must be a list, not a table", {},
                              "write `" + key + R"( = ["numpy>=2", "scipy"]`)");
        }
        return list_of([](const std::string& text) { return Request::parse(trim(text)); })(value);
    };
    const auto write = [](const std::vector<Request>& list) {
        std::set<std::string> texts;
        for (const Request& request : list) {
            texts.insert(without_logins(request.str()));
        }
        return write_texts({texts.begin(), texts.end()});
    };
    return field(key, member, read, write);
}

/// A table whose entries replace those of the same name that the record has already, and where
/// `false` removes one.
template <typename Record, typename Entry, typename Read, typename Write>
Field<Record> overlay(std::string key, std::map<std::string, Entry> Record::* member,
                      std::string (*parse_key)(const std::string&), Read read, Write write) {
    const auto read_all = [=](Record& record, const TomlValue& table) {
        std::set<std::string> seen;
        for (const TomlValue& entry : table.as_table()) {
            const std::string name = entry.string_here(entry.key).parsed(parse_key);
            if (!seen.insert(name).second) {
                throw entry.error("`" + entry.key + "` is in `" + table.key + "` twice");
            }
            if (entry.type == TomlValue::Type::boolean && !entry.as_boolean()) {
                (record.*member).erase(name);
            } else {
                (record.*member).insert_or_assign(name, read(entry));
            }
        }
    };
    const auto write_all = [=](const Record& record) {
        TomlValue table;
        for (const auto& [name, entry] : record.*member) {
            table.add(name, write(entry));
        }
        return table;
    };
    return {std::move(key), read_all, write_all};
}

/// The name of an environment variable.
std::string parse_variable_name(const std::string& text);
/// A variable's value, alone or as `{ value = "...", public = true }`. A number or `true` stands
/// for its own text.
std::string read_variable(const TomlValue& entry);
/// Whether the value of this variable or build setting needs `public = true` to enter a lock.
bool needs_public(const std::string& key, std::string_view value);
/// Whether the entry says `public = true`.
bool is_public(const TomlValue& entry);
/// Brings `names` in line with the entries of `table` that need `public = true` and have it.
void read_public_names(std::set<std::string>& names, const TomlValue& table);
/// Gives each entry of `table` that is among `names` its `public = true`.
TomlValue with_public_marks(TomlValue table, const std::set<std::string>& names);

/// A table of values, as `overlay` reads it, whose entries may be declared public.
template <typename Record>
Field<Record> values_field(std::string key, std::map<std::string, std::string> Record::* member,
                           std::set<std::string> Record::* public_names) {
    const auto write_plain = [](const std::string& value) { return TomlValue::of(value); };
    const Field<Record> plain =
        overlay(key, member, parse_variable_name, read_variable, write_plain);
    return {std::move(key),
            [=](Record& record, const TomlValue& table) {
                plain.read(record, table);
                read_public_names(record.*public_names, table);
            },
            [=](const Record& record) {
                return with_public_marks(plain.write(record), record.*public_names);
            }};
}

} // namespace lockstep
