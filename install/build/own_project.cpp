#include "install/build/own_project.hpp"

#include "base/document/manifest_file.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

namespace lockstep {

std::optional<TomlValue> build_part_of_manifest(const fs::path& folder) {
    const fs::path file = folder / ManifestFile::pyproject().name;
    return leads_to_file(file) ? build_part_of_text(read_file(file)) : std::nullopt;
}

std::optional<TomlValue> build_part_of_text(std::string_view bytes) try {
    static const ManifestFile file = ManifestFile::pyproject();
    const std::string text = decode_unchecked(bytes);
    if (text.find("lockstep") == std::string::npos) {
        return std::nullopt;
    }
    TomlValue document = TomlValue::parse(text, file.name);
    if (member_at(document, file.root_table) == nullptr) {
        return std::nullopt;
    }
    std::erase_if(document.items,
                  [](const TomlValue& each) { return each.has_key("dependency-groups"); });
    TomlValue& tools =
        *first_where(document.items, [](const TomlValue& each) { return each.has_key("tool"); });
    for (TomlValue& tool : tools.items) {
        if (tool.has_key("uv")) {
            std::erase_if(tool.items,
                          [](const TomlValue& each) { return !each.has_key("build-backend"); });
        }
    }
    std::erase_if(tools.items, [](const TomlValue& tool) {
        return tool.items.empty()
                   ? tool.has_key("uv") || tool.has_key("lockstep")
                   : any_glob_matches("lockstep pixi ruff black isort pylint mypy *pyright ty "
                                      "pytest coverage tox codespell jupytext",
                                      tool.key);
    });
    return document;
} catch (const Error&) {
    return std::nullopt;
}

bool is_pure_python(const fs::path& folder, const TomlValue& build_part) {
    const auto is_plain_tool = [](const TomlValue* requirement) {
        return any_glob_matches(
            "setuptools setuptools-scm wheel hatchling hatch-vcs "
            "hatch-fancy-pypi-readme hatch-requirements-txt flit-core flit-scm uv-build "
            "pdm-backend "
            "poetry-core *-dynamic-versioning setuptools-git-versioning versioningit",
            pypi::normalize_name(leading_word(requirement->text, "-_.")));
    };
    const auto has_setting = [&](std::string_view path) {
        return member_at(build_part, path) != nullptr;
    };
    const auto has_file = [&](std::string_view name) { return path_exists(folder / name); };
    return has_setting("build-system.requires") &&
           std::ranges::all_of(list_in(member_at(build_part, "build-system.requires")),
                               is_plain_tool) &&
           std::ranges::none_of(split_words("build-system.backend-path tool.setuptools.ext-modules "
                                            "tool.setuptools.cmdclass tool.poetry.build "
                                            "tool.hatch.build.hooks.custom "
                                            "tool.hatch.build.targets.wheel.hooks.custom "
                                            "tool.pdm.build.custom-hook"),
                                has_setting) &&
           std::ranges::none_of(split_words("setup.py hatch_build.py pdm_build.py"), has_file);
}

} // namespace lockstep
