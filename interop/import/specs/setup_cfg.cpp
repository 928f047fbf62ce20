#include "interop/import/specs/setup_cfg.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/specs/pyproject.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

/// As Python's configparser reads it: a table for each section, and for each key a list of the
/// lines of its value, of which the first stands beside the key and may be empty.
TomlValue parse_ini(std::string_view text, std::string_view file) {
    TomlValue document{.file = file};
    std::size_t key_indent = std::string_view::npos;
    unsigned number = 0;
    for (const std::string_view line : split(text, '\n')) {
        const TomlValue here{.file = file, .begin = {++number, 1}};
        const std::string_view content = trim(line);
        if (content.empty() || content.find_first_of("#;") == 0) {
            continue;
        }
        const auto indent = static_cast<std::size_t>(content.data() - line.data());
        if (key_indent != line.npos && indent > key_indent) {
            document.items.back().items.back().items.push_back(
                here.string_here(std::string(content)));
            continue;
        }
        const bool is_heading = content.starts_with('[') && content.find(']') != content.npos;
        const std::size_t end = is_heading ? content.find(']') : content.find_first_of("=:");
        if (!is_heading && (end == content.npos || document.items.empty() ||
                            content.substr(0, end).find_first_of("<>!~") != content.npos ||
                            content.substr(end).starts_with("=="))) {
            throw here.error(fmt::format("`{}` is no `key = value` of a section", content), {},
                             "if it belongs to the list above it, indent it");
        }
        TomlValue& table = is_heading ? document : document.items.back();
        const std::string key(trim(content.substr(0, end).substr(is_heading ? 1 : 0)));
        if (contains(transformed(table.items, &TomlValue::key), key)) {
            throw here.error("`" + key + "` is given twice", {}, "join the two");
        }
        table.add(key, here);
        key_indent = is_heading ? line.npos : indent;
        if (!is_heading) {
            table.items.back().type = TomlValue::Type::array;
            table.items.back().items = {
                here.string_here(std::string(trim(content.substr(end + 1))))};
        }
    }
    return document;
}

/// On the key's own line, `;` separates requirements. One that starts a marker is left alone.
std::vector<std::string> parts_of_single_line(std::string_view line) {
    std::vector<std::string> parts;
    for (const std::string_view part : split(line, ';')) {
        if (!parts.empty() && part.find_first_of("\"'") != part.npos) {
            parts.back().append(";").append(part);
        } else {
            parts.emplace_back(trim(part));
        }
    }
    return parts;
}

/// `%(name)s` stands for the value of another key of the section.
void collect_requirements(const TomlValue& section, const TomlValue& value,
                          std::vector<const TomlValue*>& seen, TomlValue& list) {
    seen.push_back(&value);
    for (const TomlValue& line : value.items) {
        const std::string text(trim(line.text.substr(0, line.text.find(" #"))));
        if (text.starts_with("%(") && text.ends_with(")s")) {
            const TomlValue* other = section.find(text.substr(2, text.size() - 4));
            if (other == nullptr || seen.size() > 100) {
                throw line.error("`" + text + "` names no list of `[" + section.key + "]`");
            }
            if (!contains(seen, other)) {
                collect_requirements(section, *other, seen, list);
            }
            continue;
        }
        for (const std::string& part :
             value.items.size() == 1 ? parts_of_single_line(text) : std::vector{text}) {
            if (!part.empty() && !part.starts_with('#')) {
                list.items.push_back(line.string_here(replace_all(part, "%%", "%")));
            }
        }
    }
}

/// A list of requirements, or `{ file = [...] }` as a pyproject.toml has it.
TomlValue requirements_in_cfg(const TomlValue& section, const TomlValue& value) {
    TomlValue list{.type = TomlValue::Type::array, .file = value.file, .begin = value.begin};
    const std::string whole = join(transformed(value.items, &TomlValue::text), " ");
    if (!to_lower(trim(whole)).starts_with("file:")) {
        std::vector<const TomlValue*> seen;
        collect_requirements(section, value, seen, list);
        return list;
    }
    for (const std::string_view path : split(trim(whole).substr(5), ',')) {
        list.items.push_back(value.string_here(std::string(trim(path))));
    }
    TomlValue files{.file = value.file, .begin = value.begin};
    files.add("file", std::move(list));
    return files;
}

/// What `setup()` is given goes before setup.cfg, and only running it would tell what that is.
bool is_left_to_setup_py(const SpecReading& reading, bool has_own_list) {
    const std::string code = decode_unchecked(
        reading.surroundings.read(reading.folder_of(reading.file) / "setup.py").value_or(""));
    return contains_any(code, {"install_requires=", "install_requires ="}) ||
           (!has_own_list && contains_any(code, {"install_requires", "pbr="}));
}

} // namespace

bool is_setup_cfg(const std::vector<RequirementLine>& lines) {
    const auto own = split_words("[metadata] [options] [options.extras_require] [tool:pytest] "
                                 "[flake8] [isort] [bdist_wheel] [aliases] [egg_info]");
    bool has_own = false;
    for (const RequirementLine& line : lines) {
        const std::string heading = line.text.starts_with('[') ? to_lower(line.text) : "";
        if (heading == "[project]" || heading == "[workspace]" || heading == "[build-system]" ||
            heading == "[packages]") {
            return false;
        }
        has_own |= contains(own, heading);
    }
    return has_own;
}

void read_setup_cfg(SpecReading& reading, std::string_view text) {
    const TomlValue sections = parse_ini(text, reading.file);
    const TomlValue* options = sections.find("options");
    TomlValue project{.file = sections.file};
    for (const auto& [path, key] :
         {std::pair{"metadata.name", "name"}, {"options.python_requires", "requires-python"}}) {
        if (const TomlValue* value = member_at(sections, path)) {
            const std::string whole = join(transformed(value->items, &TomlValue::text), " ");
            project.add(key, value->string_here(whole.substr(0, whole.find(" #"))));
        }
    }
    const TomlValue* list = member_at(sections, "options.install_requires");
    if (is_left_to_setup_py(reading, list != nullptr)) {
        project.add("dynamic", sections.string_here("dependencies"));
    } else if (list != nullptr) {
        project.add("dependencies", requirements_in_cfg(*options, *list));
    }
    TomlValue extras{.file = sections.file};
    const TomlValue* section = sections.find("options.extras_require");
    for (const TomlValue& extra : members_in(section)) {
        extras.add(extra.key, requirements_in_cfg(*section, extra));
    }
    project.add("optional-dependencies", std::move(extras));
    TomlValue document{.file = sections.file};
    document.add("project", std::move(project));
    read_pyproject_tables(reading, document);
}

} // namespace lockstep::interop
