#include "interop/import/specs/pixi_options.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "lockfiles/spec/settings.hpp"

#include <algorithm>
#include <cstdlib>

namespace lockstep::interop {
namespace {

/// The choices that every solve of lockstep's makes.
bool is_pixi_default(const TomlValue& value) {
    return (value.has_key("channel-priority") && to_lower(value.text) == "strict") ||
           (value.has_key("solve-strategy") && to_lower(value.text) == "highest");
}

/// A feature without channels of its own has the workspace's. A higher priority goes first.
void read_pixi_channels(SpecReading& reading, const PixiEnvironment& environment) {
    std::vector<const TomlValue*> entries;
    const TomlValue* common =
        environment.workspace != nullptr ? environment.workspace->find("channels") : nullptr;
    for (const TomlValue* feature : environment.features) {
        // The table of an environment is a feature only where it has a feature's keys.
        if (std::ranges::any_of(feature->items, [](const TomlValue& value) {
                return !has_key_among(value, "features solve-group no-default-feature");
            })) {
            const TomlValue* own = feature->find("channels");
            append_all(entries, list_in(own != nullptr ? own : common));
        }
    }
    append_all(entries, list_in(entries.empty() ? common : nullptr));
    std::ranges::stable_sort(entries, std::greater(), [](const TomlValue* entry) {
        return entry->is_table() ? std::strtol(text_at(*entry, "priority").c_str(), nullptr, 10)
                                 : 0;
    });
    std::vector<std::string> channels;
    for (const TomlValue* entry : entries) {
        const TomlValue* name = entry->is_table() ? entry->find("channel") : entry;
        if (name == nullptr) {
            throw entry->error("this entry has no `channel`");
        }
        for (const TomlValue& field : entry->items) {
            if (!has_key_among(field, "channel priority")) {
                leave_setting(reading, "channels", field, "lockstep has no such setting");
            }
        }
        add_once(channels, name->parsed(parse_source));
    }
    if (!channels.empty()) {
        reading.result.shared.channels = std::move(channels);
    }
}

/// One of `pypi-options` under uv's name and in uv's form.
TomlValue as_uv_option(const TomlValue& option) {
    TomlValue value = option;
    if (option.has_key("extra-index-urls") || option.has_key("find-links")) {
        value.key = option.has_key("find-links") ? "find-links" : "extra-index-url";
        for (TomlValue& item : value.items) {
            if (item.is_table() && item.items.size() == 1) {
                item = TomlValue(item.items.front());
            }
        }
    } else if (option.has_key("prerelease-mode")) {
        value.key = "prerelease";
    } else if (option.is_array() &&
               has_key_among(option, "no-build no-binary no-build-isolation")) {
        value.key += "-package";
    } else if (option.has_key("dependency-overrides")) {
        value.key = "override-dependencies";
        value.type = TomlValue::Type::array;
        value.items = transformed(option.as_table(), [](const TomlValue& entry) {
            return entry.string_here(requirement_line_of(entry.key, entry, {}));
        });
    }
    return value;
}

/// Lists add up, and a feature's single value goes before the workspace's.
TomlValue pypi_options_for_uv(const PixiEnvironment& environment) {
    std::vector<const TomlValue*> tables = environment.features;
    if (environment.workspace != nullptr) {
        tables.push_back(environment.workspace);
    }
    TomlValue options;
    for (const TomlValue* table : tables) {
        for (const TomlValue& written : members_in(table->find("pypi-options"))) {
            TomlValue option = as_uv_option(written);
            TomlValue* earlier = first_where(
                options.items, [&](const TomlValue& one) { return one.has_key(option.key); });
            if (earlier != nullptr && earlier->is_array()) {
                append_all(earlier->items, option.items);
            } else if (earlier == nullptr && option.text != "false") {
                options.items.push_back(std::move(option));
            }
        }
    }
    return options;
}

void read_pixi_workspace(SpecReading& reading, const TomlValue& workspace) {
    TomlValue like_uv;
    for (const TomlValue& value : workspace.as_table()) {
        if (value.has_key("exclude-newer")) {
            like_uv.items.push_back(value);
        } else if (value.has_key("conda-pypi-map")) {
            reading.note(value.place(), "lockstep has its own table of conda's names for projects",
                         "`" + reading.scope.manifest().heading("conda-names") + "` corrects it");
        } else if (!is_pixi_default(value) &&
                   !has_key_among(value, "name version authors description license license-file "
                                         "readme homepage repository documentation requires-pixi "
                                         "preview channels platforms pypi-options dependencies "
                                         "build-variants build-variants-files target")) {
            leave_setting(reading, workspace.key, value, "lockstep has no such setting or value");
        }
    }
    read_uv_options(reading, workspace.key, like_uv);
}

} // namespace

void read_pixi_options(SpecReading& reading, const TomlValue& document,
                       const PixiEnvironment& environment) {
    read_pixi_channels(reading, environment);
    read_uv_options(reading, "pypi-options", pypi_options_for_uv(environment));
    if (environment.workspace != nullptr) {
        read_pixi_workspace(reading, *environment.workspace);
    }
    for (const char* key : {"exclude-newer", "pypi-exclude-newer"}) {
        for (const TomlValue& entry : members_in(pixi_tables(document)->find(key))) {
            leave_setting(reading, key, entry, "lockstep has one cut-off for all packages",
                          "`exclude-newer-exempt` lifts it for a whole source");
        }
    }
}

void leave_pixi_keys(SpecReading& reading, const TomlValue& feature) {
    const std::string heading = feature.key.empty() ? "pixi" : feature.key;
    for (const TomlValue& value : feature.as_table()) {
        if (value.has_key("tasks")) {
            if (!value.items.empty()) {
                reading.note(value.place(), "tasks are no part of an environment",
                             "start a command with `lockstep run`");
            }
        } else if (value.has_key("activation")) {
            if (const TomlValue* scripts = value.find("scripts"); !list_in(scripts).empty()) {
                leave_setting(reading, "activation", *scripts,
                              "lockstep runs no script of the project's as it activates",
                              "move the variables that it sets to `activation.env`");
            }
        } else if (value.has_key("dev")) {
            leave_setting(reading, heading, value,
                          "only pixi's build of a conda package can tell what that needs",
                          "import pixi.lock, which lists those packages");
        } else if (!is_pixi_default(value) &&
                   !has_key_among(value,
                                  "dependencies host-dependencies build-dependencies constraints "
                                  "pypi-dependencies pypi-options system-requirements channels "
                                  "platforms target features solve-group no-default-feature "
                                  "workspace project feature environments package tool $schema "
                                  "exclude-newer pypi-exclude-newer")) {
            leave_setting(reading, heading, value, "lockstep has no such setting or value");
        }
    }
}

} // namespace lockstep::interop
