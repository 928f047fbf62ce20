#include "lockfiles/manifest/checks.hpp"

#include "base/document/toml_text.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"
#include "lockfiles/spec/build_settings.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "lockfiles/spec/variable_template.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// A name in capitals, such as `CUDA`, is a variable's.
bool is_among_keys(const std::string& name, const std::vector<std::string>& keys) {
    const TomlValue entry{.key = name};
    return std::ranges::any_of(name, [](char c) { return c >= 'a' && c <= 'z'; }) &&
           std::ranges::any_of(keys, [&](const std::string& key) { return entry.has_key(key); });
}

/// Sources and projects may have a setting's name, so their value must be that setting's too.
bool reads_as_setting(const TomlValue& entry) {
    for (const Field<TargetSpec>& row : settings().rows()) {
        if (entry.has_key(row.key) && !is_switched_off(entry)) {
            try {
                TargetSpec spec;
                row.read(spec, entry);
                return entry.is_array() || row.write(spec).type == TomlValue::Type::string;
            } catch (const Error&) {
                return false;
            }
        }
    }
    return false;
}

Error misplaced_setting(const TomlValue& entry, const TomlValue& table, const std::string& place) {
    std::string hint = "move this line " + place;
    if (table.has_key("variables") && !entry.is_array() && !entry.is_table() &&
        entry.key.find('-') == std::string::npos) {
        hint += fmt::format("; for a variable of that name, write `{} = {{ value = {} }}`",
                            entry.key, toml_quote(entry.text));
    }
    return entry.error(fmt::format("`{}` is a setting, but here it is an entry of `{}`", entry.key,
                                   ManifestFile::at(table.file).heading(table.key)),
                       {"every line below a table's heading belongs to that table"}, hint);
}

const std::vector<TomlValue>& entries_below(const TomlValue& scope, std::string_view key) {
    const TomlValue* table = scope.find(key);
    return members_in(table != nullptr && table->is_table() ? table : nullptr);
}

} // namespace

bool is_setting_name(const std::string& name, const std::vector<std::string>& other_keys) {
    return is_among_keys(name, settings().keys()) || is_among_keys(name, other_keys);
}

void reject_misplaced_settings(const TomlValue& scope, const std::vector<std::string>& other_keys) {
    const ManifestFile file = ManifestFile::at(scope.file);
    const auto below = [&file](const std::string& table) {
        return "directly below `" + file.heading(table) + "`";
    };
    const std::string top = file.is_pyproject()
                                ? "directly below `[" + file.root_table + "]`"
                                : "to the top of the file, above every `[...]` heading";
    const std::string place = scope.key.empty() ? top : below("targets." + scope.key);
    for (const TomlValue& entry : entries_below(scope, "variables")) {
        if (!entry.is_table() && is_setting_name(entry.key, other_keys)) {
            throw misplaced_setting(entry, *scope.find("variables"), place);
        }
    }
    for (const char* key : {"sources", "package-index", "conda-names"}) {
        for (const TomlValue& entry : entries_below(scope, key)) {
            if (reads_as_setting(entry)) {
                throw misplaced_setting(entry, *scope.find(key), place);
            }
        }
    }
    for (const TomlValue& build : entries_below(scope, "build")) {
        for (const TomlValue& entry : entries_below(build, "variables")) {
            const bool is_own = is_among_keys(entry.key, build_setting_keys());
            if (!entry.is_table() && (is_own || is_setting_name(entry.key, other_keys))) {
                throw misplaced_setting(entry, *build.find("variables"),
                                        is_own ? below("build." + build.key) : place);
            }
        }
    }
}

void check_variable_texts(const TomlValue& scope) {
    for (const TomlValue& entry : entries_below(scope, "variables")) {
        const std::string text = read_variable(entry);
        if (!is_public(entry) && needs_public(entry.key, text)) {
            continue; // `lock` refuses it, in words that do not quote it
        }
        entry.string_here(entry.key).parsed(
            [&](const std::string& name) { check_variable_text(name, text); });
    }
}

void reject_variable_cycle(const TargetSpec& spec, const TomlValue& document,
                           const TomlValue& own) {
    const std::vector<std::string> cycle = variable_cycle(spec.environment.variables);
    if (cycle.empty()) {
        return;
    }
    const TomlValue* place = &own;
    for (const TomlValue* scope : {&document, &own}) {
        for (const TomlValue& entry : entries_below(*scope, "variables")) {
            place = entry.key == cycle.front() ? &entry : place;
        }
    }
    throw place->error(fmt::format("`{}` is made from itself", cycle.front()),
                       {fmt::format("`{}` needs `{}`", join(cycle, "` needs `"), cycle.front())},
                       fmt::format("write out the value in place of `${{{}}}` in `{}`",
                                   cycle.front(), cycle.back()));
}

} // namespace lockstep
