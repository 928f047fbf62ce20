#include "interop/import/table_members.hpp"

#include "base/text.hpp"

namespace lockstep::interop {

bool is_null(const TomlValue& value) {
    return value.is_table() && value.items.empty();
}

std::string text_at(const TomlValue& table, std::string_view key) {
    table.as_table();
    const TomlValue* value = table.find(key);
    return value == nullptr || is_null(*value) ? "" : std::string(trim(value->as_text()));
}

bool flag_in(const TomlValue& table, std::string_view key) {
    const TomlValue* value = table.find(key);
    return value != nullptr && value->as_boolean();
}

} // namespace lockstep::interop
