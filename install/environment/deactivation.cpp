#include "install/environment/deactivation.hpp"

#include "base/error.hpp"
#include "base/io/binary.hpp"
#include "base/io/sha256.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "platforms/probe/modules.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr const char* undo_variable = "LOCKSTEP_UNDO";
constexpr const char* module_list_variable = "LOADEDMODULES";
constexpr std::string_view undo_format = "undo 1\n";

using OptionalValue = std::optional<std::string>;

OptionalValue value_if_set(const Variables& variables, const std::string& name) {
    const std::string* value = find_in(variables, name);
    return value != nullptr ? OptionalValue(*value) : std::nullopt;
}

bool is_path_list(std::string_view name) {
    return name.ends_with("PATH") || name.ends_with("_DIRS") || name == "LD_PRELOAD" ||
           name == module_list_variable;
}

/// Enough to recognise the value that activation gave. It may be a secret, so only a list, whose
/// entries are needed, is recorded as it is.
std::string trace_of_value(const std::string& name, const OptionalValue& value) {
    if (is_path_list(name) || !value) {
        return value.value_or("");
    }
    return Sha256::of(*value).hex().substr(0, 16);
}

std::vector<std::string> path_entries(std::string_view list) {
    const auto entries = list.empty() ? std::vector<std::string_view>() : split(list, ':');
    return {entries.begin(), entries.end()};
}

/// Each of `unwanted` takes away the first entry that equals it.
std::vector<std::string> without_entries(std::vector<std::string> entries,
                                         const std::vector<std::string>& unwanted) {
    for (const std::string& entry : unwanted) {
        if (const auto found = std::ranges::find(entries, entry); found != entries.end()) {
            entries.erase(found);
        }
    }
    return entries;
}

OptionalValue undone_list(std::string_view before, std::string_view after, std::string_view now) {
    const auto added = without_entries(path_entries(after), path_entries(before));
    std::vector<std::string> entries = without_entries(path_entries(now), added);
    for (const std::string& taken : without_entries(path_entries(before), path_entries(after))) {
        add_once(entries, taken);
    }
    return entries.empty() ? std::nullopt : OptionalValue(join(entries, ":"));
}

// The record is in hexadecimal, since csh cannot set a value of several lines.

std::string record_as_hex(std::string_view bytes) {
    std::string hex;
    for (const unsigned char byte : bytes) {
        hex += fmt::format("{:02x}", byte);
    }
    return hex;
}

std::string record_from_hex(std::string_view hex) {
    std::string bytes;
    for (; hex.size() >= 2; hex.remove_prefix(2)) {
        bytes += static_cast<char>(hex_digit_value(hex[0]) * 16 + hex_digit_value(hex[1]));
    }
    return bytes;
}

struct ChangedVariable {
    std::string name;
    bool was_set = false;
    std::string before;
    std::string after; ///< by trace_of_value
};

std::vector<ChangedVariable> read_undo_record(const Variables& variables) try {
    const std::string bytes = record_from_hex(variable(variables, undo_variable));
    Decoder in(bytes, undo_format);
    std::vector<ChangedVariable> changed;
    for (ChangedVariable& each : in.list(changed)) {
        in.fields(each.name, each.was_set, each.before, each.after);
    }
    std::erase_if(changed, [](const auto& each) { return !is_variable_name(each.name); });
    return changed;
} catch (const Error&) {
    return {};
}

/// Once the user has loaded or unloaded a module, the module system's account cannot be put back.
/// That system then unloads the activation's modules, and its variables leave the `record`.
VariableChanges hand_over_to_modules(std::vector<ChangedVariable>& record,
                                     const Variables& variables) {
    const std::string now = variable(variables, module_list_variable);
    const auto list = std::ranges::find(record, module_list_variable, &ChangedVariable::name);
    if (list == record.end() || list->after == now) {
        return {};
    }
    auto added = without_entries(path_entries(list->after), path_entries(list->before));
    std::erase_if(added, [&](const auto& module) { return !contains(path_entries(now), module); });
    std::erase_if(record, [](const auto& each) { return is_module_bookkeeping(each.name); });
    return unloading_changes(added, variables);
}

} // namespace

VariableChanges with_undo_record(VariableChanges changes, const Variables& before) {
    std::vector<ChangedVariable> changed;
    for (const auto& [name, value] : changes) {
        if (const OptionalValue earlier = value_if_set(before, name); earlier != value) {
            changed.push_back(
                {name, earlier.has_value(), earlier.value_or(""), trace_of_value(name, value)});
        }
    }
    Encoder out(undo_format);
    for (const ChangedVariable& each : out.list(changed)) {
        out.fields(each.name, each.was_set, each.before, each.after);
    }
    changes[undo_variable] = record_as_hex(std::move(out).finish());
    return changes;
}

VariableChanges deactivation(const Variables& variables) {
    if (!variables.contains(undo_variable)) {
        return {};
    }
    std::vector<ChangedVariable> record = read_undo_record(variables);
    VariableChanges changes = hand_over_to_modules(record, variables);
    changes[undo_variable] = std::nullopt;
    const Variables unloaded = with_changes(variables, changes);
    for (const auto& [name, was_set, before, after] : record) {
        const OptionalValue now = value_if_set(unloaded, name);
        if (!now || trace_of_value(name, now) == after) {
            changes[name] = was_set ? OptionalValue(before) : std::nullopt;
        } else if (is_path_list(name)) {
            changes[name] = undone_list(before, after, *now);
        }
    }
    return changes;
}

} // namespace lockstep
