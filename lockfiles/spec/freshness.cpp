#include "lockfiles/spec/freshness.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "lockfiles/spec/settings.hpp"
#include "lockfiles/spec/variable_template.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::string shown(const TomlValue& value) {
    return value.type == TomlValue::Type::string ? value.text : toml_inline(value);
}

std::vector<std::string> entries_of(const TomlValue& value) {
    return transformed(value.items, [&](const TomlValue& item) {
        return value.is_table() ? item.key + " = " + toml_inline(item) : shown(item);
    });
}

void describe_entries(std::vector<std::string>& changes, const std::string& key,
                      const TomlValue& before, const TomlValue& after) {
    const std::size_t count = changes.size();
    const auto only_in = [&](const TomlValue& these, const TomlValue& those, const char* verb) {
        const auto others = entries_of(those);
        for (const std::string& entry : entries_of(these)) {
            if (std::ranges::count(others, entry) > 0) {
                continue;
            }
            const std::string safe = without_secrets(entry);
            if (std::ranges::count(others, safe, without_secrets) == 0) {
                changes.push_back(fmt::format("`{}` was {} `{}`", safe, verb, key));
            } else if (&these == &after) {
                changes.push_back(fmt::format("the secret of `{}` in `{}` changed", safe, key));
            }
        }
    };
    only_in(after, before, "added to");
    only_in(before, after, "removed from");
    if (changes.size() == count) {
        changes.push_back("the order of `" + key + "` changed");
    }
}

std::string describe_value(const std::string& key, const std::string& before,
                           const std::string& after) {
    if (before.empty()) {
        return fmt::format("`{}` was set to `{}`", key, after);
    }
    if (after.empty()) {
        return fmt::format("`{}` is no longer `{}`", key, before);
    }
    return fmt::format("`{}` changed from `{}` to `{}`", key, before, after);
}

/// `wanted` with the locked spelling of each variable that means the same.
TargetSpec spelled_as_locked(TargetSpec wanted, const TargetSpec& locked) {
    for (auto& [name, text] : wanted.environment.variables) {
        const auto old = locked.environment.variables.find(name);
        if (old != locked.environment.variables.end() &&
            variable_parts(name, old->second) == variable_parts(name, text)) {
            text = old->second;
        }
    }
    return wanted;
}

} // namespace

std::vector<std::string> spec_changes(const TargetSpec& locked, const TargetSpec& wanted) {
    const TargetSpec comparable = spelled_as_locked(wanted, locked);
    std::vector<std::string> changes;
    for (const Field<TargetSpec>& setting : settings().rows()) {
        const TomlValue before = setting.write(locked);
        const TomlValue after = setting.write(comparable);
        if (before == after) {
            continue;
        }
        if (before.is_array() || before.is_table()) {
            describe_entries(changes, setting.key, before, after);
        } else {
            changes.push_back(describe_value(setting.key, before.text, after.text));
        }
    }
    return changes;
}

} // namespace lockstep
