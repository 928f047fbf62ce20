#include "lockfiles/manifest/table_merging.hpp"

#include "base/lists.hpp"
#include "packages/pypi/name.hpp"

namespace lockstep {
namespace {

TomlValue* member_to_change(TomlValue& table, const std::string& name) {
    return first_where(table.items, [&name](const TomlValue& member) {
        return pypi::normalize_name(member.key) == name;
    });
}

} // namespace

TomlValue empty_at(const TomlValue& value, TomlValue::Type type) {
    return {.type = type, .file = value.file, .begin = value.begin};
}

const TomlValue* member_named(const TomlValue* table, const std::string& name) {
    return first_where(members_in(table), [&name](const TomlValue& member) {
        return pypi::normalize_name(member.key) == name;
    });
}

TomlValue& table_named(TomlValue& table, const std::string& name, const TomlValue& asker) {
    if (TomlValue* present = member_to_change(table, name)) {
        return *present;
    }
    table.as_table();
    table.add(name, empty_at(asker, TomlValue::Type::table));
    return table.items.back();
}

void set_default(TomlValue& table, const std::string& key, TomlValue value) {
    if (table.is_table() && table.find(key) == nullptr) {
        table.add(key, std::move(value));
    }
}

void join_list(TomlValue& table, const std::string& key, const std::vector<TomlValue>& items) {
    if (items.empty() || !table.is_table()) {
        return;
    }
    set_default(table, key, empty_at(items.front(), TomlValue::Type::array));
    TomlValue& list = *first_where(table.items, [&key](auto& each) { return each.has_key(key); });
    if (list.type == TomlValue::Type::string) {
        list.items = {list.string_here(list.text)};
        list.text.clear();
        list.type = TomlValue::Type::array;
    }
    if (list.is_array()) {
        append_all(list.items, items);
    }
}

void set_build_default(TomlValue& manifest, const std::string& project, const std::string& flag,
                       const TomlValue& asker) {
    TomlValue value = empty_at(asker, TomlValue::Type::boolean);
    value.text = "true";
    TomlValue& shared = table_named(table_named(manifest, "build", asker), project, asker);
    set_default(shared, flag, value);
    TomlValue* targets = member_to_change(manifest, "targets");
    if (targets == nullptr || !shared.is_table()) {
        return;
    }
    for (TomlValue& target : targets->items) {
        TomlValue* builds = member_to_change(target, "build");
        if (TomlValue* own = builds != nullptr ? member_to_change(*builds, project) : nullptr) {
            set_default(*own, flag, *shared.find(flag));
        }
    }
}

} // namespace lockstep
