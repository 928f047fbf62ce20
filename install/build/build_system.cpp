// Follows PEP 517 and PEP 518.
#include "install/build/build_system.hpp"

#include "base/document/toml_value.hpp"
#include "base/error.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

void read_build_table(const TomlValue& table, BuildSystem& system) {
    const TomlValue* requirements = table.find("requires");
    if (requirements == nullptr) {
        throw table.error("`[build-system]` lacks `requires`");
    }
    system.requirements.clear();
    for (const TomlValue* item : requirements->as_list()) {
        system.requirements.push_back(item->parsed([](const std::string& text) {
            return pypi::Requirement::parse(text, pypi::Strictness::lenient);
        }));
    }
    const TomlValue* backend = table.find("build-backend");
    if (backend == nullptr) {
        const auto is_setuptools = [](const auto& entry) { return entry.name == "setuptools"; };
        if (std::ranges::none_of(system.requirements, is_setuptools)) {
            system.requirements.push_back(pypi::Requirement::parse("setuptools>=40.8.0"));
        }
        return;
    }
    system.backend = backend->as_text();
    if (const TomlValue* paths = table.find("backend-path")) {
        for (const TomlValue* item : paths->as_list()) {
            const fs::path path = fs::path(item->as_text()).lexically_normal();
            if (path.is_absolute() || (!path.empty() && *path.begin() == "..")) {
                throw item->error("`backend-path` leads out of the project");
            }
            system.backend_path.push_back(item->as_text());
        }
    }
}

} // namespace

BuildSystem read_build_system(const fs::path& source_folder) {
    BuildSystem system{.requirements = {pypi::Requirement::parse("setuptools>=40.8.0")},
                       .backend = "setuptools.build_meta:__legacy__",
                       .backend_path = {}};
    const std::string file = (source_folder / "pyproject.toml").string();
    const std::optional<std::string> bytes = read_file_if_present(file);
    if (!bytes && !path_exists(source_folder / "setup.py") &&
        !path_exists(source_folder / "setup.cfg")) {
        throw Error(ErrorCode::invalid_source,
                    fmt::format("`{}` holds no Python project", source_folder.string()),
                    {"it has neither `pyproject.toml` nor `setup.py`"},
                    "if the project lies in a folder of it, add `#subdirectory=FOLDER` to the "
                    "address");
    }
    try {
        const TomlValue document = TomlValue::parse(decode_text(bytes.value_or(""), file), file);
        if (const TomlValue* table = document.find("build-system")) {
            read_build_table(*table, system);
        }
    } catch (const Error& error) {
        throw error.with_code(ErrorCode::invalid_source);
    }
    return system;
}

} // namespace lockstep
