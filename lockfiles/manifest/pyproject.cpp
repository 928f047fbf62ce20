#include "lockfiles/manifest/pyproject.hpp"

#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/manifest/table_merging.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

bool is_lockstep_heading(std::string_view line) {
    std::string bare(line);
    std::erase_if(bare, [](char c) { return is_space(c) || c == '"' || c == '\''; });
    return starts_with_any(bare, {"[tool.lockstep]", "[tool.lockstep.", "[[tool.lockstep."});
}

TomlValue lockstep_table(const TomlValue& document) {
    const TomlValue* own = member_at(document, ManifestFile::pyproject().root_table);
    if (own == nullptr) {
        throw document.error("the file has no `[tool.lockstep]`", {},
                             "add it with `lockstep init --pyproject`");
    }
    TomlValue table = empty_at(*own, TomlValue::Type::table);
    table.items = own->as_table();
    std::erase_if(table.items, [](const TomlValue& each) { return each.has_key(ignore_uv_key); });
    return table;
}

/// The name under which the manifest's own list asks for the project's folder, or "".
std::string name_of_own_folder(const TomlValue& manifest) {
    for (const TomlValue* item : list_in(manifest.find("pypi"))) {
        if (item->text.find('@') == std::string::npos) {
            continue;
        }
        const auto request = item->parsed(
            [](const std::string& text) { return pypi::Requirement::parse(trim(text)); });
        if (request.url == ".") {
            return request.name;
        }
    }
    return "";
}

} // namespace

bool has_lockstep_table(std::string_view bytes) {
    const std::string text = decode_unchecked(bytes);
    if (text.find("lockstep") == std::string::npos) {
        return false;
    }
    try {
        return member_at(TomlValue::parse(text, ""), "tool.lockstep") != nullptr;
    } catch (const Error&) {
        return std::ranges::any_of(split(text, '\n'), is_lockstep_heading);
    }
}

std::string required_python(const TomlValue& document) {
    const TomlValue* range = member_at(document, "project.requires-python");
    return range == nullptr ? "" : range->parsed(parse_python_setting);
}

PyprojectManifest::PyprojectManifest(const TomlValue& document)
    : document_(document), table_(lockstep_table(document)), uv_(document),
      sources_(document, uv_) {
    uv_.add_settings(table_);
    add_project_itself();
    add_lists();
    sources_.add_editables(table_);
    if (const TomlValue* range = member_at(document, "project.requires-python")) {
        set_default(table_, "python", *range);
    }
}

void PyprojectManifest::add_lists() {
    const auto requests_for = [this](const pypi::Requirement& request, const StandardList& list) {
        return sources_.requests_for(request, list);
    };
    for (const auto& [name, list] : flattened_lists(document_, requests_for)) {
        join_list(name.empty() ? table_
                               : table_named(table_named(table_, "groups", list), name, list),
                  "pypi", list.items);
    }
}

void PyprojectManifest::add_project_itself() {
    const TomlValue* choice = uv_.find("package");
    choice = choice != nullptr ? choice : member_at(document_, "tool.poetry.package-mode");
    const TomlValue* reason = choice != nullptr ? choice : document_.find("build-system");
    const std::string listed = name_of_own_folder(table_);
    const std::string top = ManifestFile::pyproject().top();
    if (reason == nullptr || (choice != nullptr && !choice->as_boolean())) {
        const TomlValue* unlisted = unlisted_dependencies(document_);
        if (unlisted != nullptr && listed.empty()) {
            throw unlisted->error(
                "only a build can tell the project's dependencies, and it is no package",
                {reason == nullptr ? "it has no `[build-system]`"
                                   : fmt::format("it says `{} = false`", reason->key)},
                "list them under `[project]` as `dependencies = [...]`, and not in `dynamic`");
        }
        return;
    }
    const std::string name = listed.empty() ? declared_project_name(document_) : listed;
    if (name.empty()) {
        throw reason->error(
            "the project is a package, but this file does not name it", {},
            fmt::format("to leave it uninstalled, write `package = false` below "
                        "`[tool.uv]`; to install it, put its name in this line {}:\n"
                        "pypi = [\"NAME @ .\"]",
                        top));
    }
    if (listed.empty()) {
        join_list(table_, "pypi", {reason->string_here(name + " @ .")});
    }
    set_build_default(table_, name, "editable", *reason);
}

void PyprojectManifest::complete(TargetSpec& spec, const TomlValue& python) const {
    const std::string range = required_python(document_);
    const bool is_free_threaded = spec.python.ends_with('t');
    const std::string version =
        spec.python.substr(0, spec.python.size() - (is_free_threaded ? 1 : 0));
    const std::optional<std::string> both =
        range.empty() || range == version ? version : python_of_both(version, range);
    if (!both) {
        throw python.error(fmt::format("`python = \"{}\"` does not meet `requires-python = \"{}\"`",
                                       spec.python, range),
                           {}, "change one of the two, so that they share a version");
    }
    // No range can say that Python is free-threaded, or is the system's.
    if (!is_free_threaded && spec.interpreter != Interpreter::system) {
        spec.python = *both;
    }
    uv_.check_conflicts(spec);
    sources_.choose_indexes(spec);
}

} // namespace lockstep
