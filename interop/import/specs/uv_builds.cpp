#include "interop/import/specs/uv_builds.hpp"

#include "base/document/fields.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "lockfiles/spec/build_settings.hpp"
#include "lockfiles/spec/setting_values.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

BuildSettings& build_for_key(SpecReading& reading, const TomlValue& entry) {
    return reading.result.shared.builds[entry.string_here(entry.key).parsed(parse_project)];
}

/// To uv a `$` is plain text.
std::string literal_value(const TomlValue& value) {
    return replace_all(value.type == TomlValue::Type::boolean ? value.text : value.as_text(), "$",
                       "$$");
}

void read_extra_build_dependencies(SpecReading& reading, const TomlValue& entry) {
    BuildSettings& build = build_for_key(reading, entry);
    for (const TomlValue* item : entry.as_list()) {
        const TomlValue* text = item->is_table() ? item->find("requirement") : item;
        if (text == nullptr) {
            throw item->error("this build dependency has no `requirement`");
        }
        auto request = text->parsed([](const auto& one) { return pypi::Requirement::parse(one); });
        if (flag_in(*item, "match-runtime")) {
            add_once(build.locked, request.name);
        } else {
            build.pypi.push_back(std::move(request));
        }
    }
}

void read_config_settings(SpecReading& reading, const std::string& heading,
                          const TomlValue& entry) {
    for (const TomlValue& setting : entry.as_table()) {
        if (const auto values = setting.as_list(); values.size() == 1) {
            build_for_key(reading, entry).config_settings[setting.key] = literal_value(*values[0]);
        } else {
            leave_setting(reading, heading + "." + entry.key, setting,
                          "a key can have only one value");
        }
    }
}

void read_dependency_metadata(SpecReading& reading, const TomlValue& item) {
    const auto [name, declared] = uv_declared_metadata(item);
    auto& metadata = reading.result.shared.builds[name].metadata;
    if (metadata) {
        reading.leave(item.place(), "dependency-metadata of " + name,
                      "a package has one table of metadata, for one version or for all",
                      "keep the entry for the version that you use");
    } else {
        metadata = declared;
    }
}

/// The project's own requests that builds are known to take from the environment.
std::vector<std::string> build_tools_among(const ImportedSettings& settings) {
    constexpr std::string_view globs =
        "torch pytorch pytorch-cpu pytorch-gpu jax numpy cython pybind11 nanobind setuptools "
        "setuptools*scm wheel packaging psutil ninja cmake make meson* scikit-build* hatchling "
        "pkg-config compilers *-compiler gcc* gxx* gfortran* clang* sysroot_* cuda cuda-* "
        "cudatoolkit-dev lib*-dev openmpi mpich";
    std::vector<std::string> tools;
    const auto consider = [&](const std::string& name) {
        if (any_glob_matches(globs, name)) {
            add_once(tools, name);
        }
    };
    for (const pypi::Requirement& request : settings.pypi) {
        if (request.marker.empty()) {
            consider(request.name);
        }
    }
    for (const conda::MatchSpec& request : settings.conda) {
        if (request.when.empty()) {
            consider(request.name);
        }
    }
    return tools;
}

/// A build without isolation sees the whole environment. Naming all of it in `locked` would build
/// the package again whenever anything moves, and a build that lacks something says what to add.
void build_against_project(SpecReading& reading, const TomlValue& value,
                           const std::vector<std::string>& names) {
    std::vector<std::string> tools = build_tools_among(reading.result.shared);
    std::erase_if(tools, [&](const std::string& tool) { return contains(names, tool); });
    for (const std::string& name : names) {
        for (const std::string& tool : tools) {
            add_once(reading.result.shared.builds[name].locked, tool);
        }
    }
    reading.note(
        value.place(),
        "each build has its own environment, which gets the project's packages that `locked` names",
        fmt::format("a build that needs more prints the line for `{}`",
                    reading.scope.manifest().heading("build.NAME")));
}

std::vector<std::string> direct_source_packages(const ImportedSettings& settings) {
    std::vector<std::string> names;
    for (const pypi::Requirement& request : settings.pypi) {
        if (!request.url.empty() && !without_fragment(request.url).ends_with(".whl")) {
            add_once(names, request.name);
        }
    }
    return names;
}

} // namespace

std::pair<std::string, DeclaredMetadata> uv_declared_metadata(const TomlValue& item) {
    const TomlValue* name = item.find("name");
    if (name == nullptr) {
        throw item.error("this entry of `dependency-metadata` has no `name`");
    }
    TomlValue metadata{.file = item.file, .begin = item.begin};
    for (const TomlValue& field : item.items) {
        if (field.has_key("version") || field.has_key("requires-python")) {
            metadata.add(field.key, field);
        } else if (field.has_key("requires-dist")) {
            metadata.add("requires", field);
        }
    }
    metadata.add("wheels", TomlValue::of_boolean(true));
    TomlValue build;
    build.add("metadata", std::move(metadata));
    return {name->parsed(parse_project), read_build_settings(build).metadata.value()};
}

bool read_uv_build_setting(SpecReading& reading, const std::string& heading,
                           const TomlValue& value) {
    ImportedSettings& shared = reading.result.shared;
    if (value.has_key("extra-build-dependencies")) {
        for (const TomlValue& entry : value.as_table()) {
            read_extra_build_dependencies(reading, entry);
        }
    } else if (value.has_key("extra-build-variables")) {
        for (const TomlValue& entry : value.as_table()) {
            for (const TomlValue& variable : entry.as_table()) {
                build_for_key(reading, entry)
                    .variables[variable.string_here(variable.key).parsed(parse_variable_name)] =
                    literal_value(variable);
            }
        }
    } else if (value.has_key("config-settings-package")) {
        for (const TomlValue& entry : value.as_table()) {
            read_config_settings(reading, heading + "." + value.key, entry);
        }
    } else if (value.has_key("dependency-metadata")) {
        for (const TomlValue* item : value.as_list()) {
            read_dependency_metadata(reading, *item);
        }
    } else if (value.has_key("no-build-isolation-package")) {
        build_against_project(reading, value, list_of(parse_project)(value));
    } else if (value.has_key("no-build-isolation") && value.as_boolean()) {
        build_against_project(reading, value, direct_source_packages(shared));
    } else if (value.has_key("no-build-package")) {
        append_all(shared.only_binary, list_of(parse_project)(value));
    } else if (value.has_key("no-build") && value.as_boolean()) {
        shared.only_binary.emplace_back("*");
    } else {
        return false;
    }
    return true;
}

} // namespace lockstep::interop
