#include "lockfiles/spec/setting_values.hpp"

#include "packages/pypi/name.hpp"

namespace lockstep {

bool is_switched_off(const TomlValue& value) {
    return (value.type == TomlValue::Type::boolean && !value.as_boolean()) ||
           (value.type == TomlValue::Type::string && value.text.empty());
}

std::string parse_project(const std::string& text) {
    if (!pypi::is_valid_name(trim(text))) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not the name of a Python project");
    }
    return pypi::normalize_name(trim(text));
}

std::string parse_conda_name(const std::string& text) {
    const std::string name = to_lower(trim(text));
    if (!is_word(name, "-_.")) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not the name of a conda package");
    }
    return name;
}

std::string parse_variable_name(const std::string& text) {
    if (!is_variable_name(text)) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` cannot be the name of a variable", {},
                    "use letters, digits and `_`, and do not start with a digit");
    }
    return text;
}

std::string read_variable(const TomlValue& entry) {
    const TomlValue* value = entry.is_table() ? entry.find("value") : &entry;
    if (value == nullptr) {
        throw entry.error("`" + entry.key + "` has no `value`", {},
                          "write `" + entry.key + " = \"text\"`");
    }
    if (value->type != TomlValue::Type::boolean &&
        value->as_text().find('\0') != std::string::npos) {
        throw entry.error("the value of `" + entry.key + "` holds a zero byte");
    }
    for (const TomlValue& member : entry.items) {
        if (member.has_key("public")) {
            member.as_boolean();
        } else if (&member != value) {
            throw member.unknown_key({"value", "public"});
        }
    }
    return value->text;
}

bool is_public(const TomlValue& entry) {
    const TomlValue* mark = entry.find("public");
    return mark != nullptr && mark->as_boolean();
}

bool needs_public(const std::string& key, std::string_view value) {
    return is_secret_value(key, value) ||
           std::ranges::any_of(address_secrets(value), &AddressSecret::is_literal);
}

void read_public_names(std::set<std::string>& names, const TomlValue& table) {
    for (const TomlValue& entry : table.as_table()) {
        if (is_public(entry) && needs_public(entry.key, read_variable(entry))) {
            names.insert(entry.key);
        } else {
            names.erase(entry.key);
        }
    }
}

TomlValue with_public_marks(TomlValue table, const std::set<std::string>& names) {
    for (TomlValue& entry : table.items) {
        if (names.contains(entry.key)) {
            TomlValue marked{.key = entry.key};
            marked.add("value", TomlValue::of(entry.text));
            marked.add("public", TomlValue::of_boolean(true));
            entry = std::move(marked);
        }
    }
    return table;
}

} // namespace lockstep
