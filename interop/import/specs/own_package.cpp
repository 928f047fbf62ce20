#include "interop/import/specs/own_package.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

/// Whether one of Poetry's dependencies, in any of its forms, has versions joined by `||`.
bool has_alternatives(const TomlValue& entry) {
    return entry.key != "python" && (entry.text.find('|') != std::string::npos ||
                                     std::ranges::any_of(entry.items, has_alternatives));
}

/// Whether the project's own tool would install it.
bool is_installed_package(const SpecReading& reading, const TomlValue& document) {
    for (const char* path :
         {"tool.uv.package", "tool.pdm.distribution", "tool.poetry.package-mode"}) {
        if (const TomlValue* choice = member_at(document, path)) {
            return choice->as_boolean();
        }
    }
    return member_at(document, "tool.pixi") == nullptr &&
           (document.find("build-system") != nullptr ||
            member_at(document, "tool.poetry") != nullptr || reading.file.ends_with(".cfg"));
}

/// A file that was copied alone, or under another name, has nothing to build.
bool lies_with_its_code(const SpecReading& reading, const std::string& own_name) {
    const Surroundings& around = reading.surroundings;
    const auto folder = reading.folder_of(reading.file);
    const std::string module = replace_all(own_name, "-", "_");
    const auto is_code = [&](const std::string& name) {
        return contains(std::vector<std::string>{"src", "setup.py", module, module + ".py"},
                        to_lower(name)) ||
               (!name.starts_with("test") && around.exists(folder / name / "__init__.py"));
    };
    const auto name = std::filesystem::path(reading.file).filename();
    return (name == "pyproject.toml" || name == "setup.cfg") && around.list &&
           std::ranges::any_of(around.list(folder), is_code);
}

/// Poetry's backend copies a `||` into the metadata, where no other tool can read it. The
/// package's needs are requests by now, so the backend need not be asked.
void declare_metadata_if_unreadable(const TomlValue& document, BuildSettings& build) {
    const TomlValue* needs = member_at(document, "tool.poetry.dependencies");
    if (std::ranges::none_of(members_in(needs), has_alternatives)) {
        return;
    }
    const TomlValue* version = member_at(document, "project.version");
    version = version != nullptr ? version : member_at(document, "tool.poetry.version");
    build.metadata = DeclaredMetadata{.version = version != nullptr ? version->as_text() : "0"};
}

} // namespace

void add_project_itself(SpecReading& reading, const TomlValue& document,
                        const std::string& own_name) {
    ImportedSettings& into = reading.result.shared;
    if (own_name.empty() || !is_installed_package(reading, document) ||
        contains(transformed(into.pypi, &pypi::Requirement::name), own_name)) {
        return;
    }
    const Place place{reading.file};
    if (lies_with_its_code(reading, own_name)) {
        into.pypi.push_back(
            parsed_at(place, [&] { return pypi::Requirement::parse(own_name + " @ ."); }));
        into.builds[own_name].editable = true;
        declare_metadata_if_unreadable(document, into.builds[own_name]);
    } else {
        reading.note(place, "`" + own_name + "` itself is not added, since its code is not here",
                     "`lockstep add -e FOLDER` adds it");
    }
}

} // namespace lockstep::interop
