#include "project/lock/folder_metadata.hpp"

#include "base/document/toml_text.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "base/url.hpp"
#include "install/build/own_project.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

std::vector<std::string> texts_in(const TomlValue* list) {
    return list != nullptr ? transformed(list->as_list(), &TomlValue::as_text)
                           : std::vector<std::string>();
}

/// Gives false for an address that only the backend understands, such as Hatch's `{root:uri}`.
bool add_declared(pypi::Metadata& metadata, const TomlValue& list, const std::string& extra) {
    for (const TomlValue* item : list.as_list()) {
        auto requirement = pypi::Requirement::parse(item->as_text(), pypi::Strictness::lenient);
        const std::string& url = requirement.url;
        if (!url.empty() && (!is_url(url) || url.find('{') != std::string::npos)) {
            return false;
        }
        if (!extra.empty()) {
            const std::string own = requirement.marker.str();
            requirement.marker = pypi::Marker::parse(
                fmt::format("{}extra == '{}'", own.empty() ? "" : "(" + own + ") and ", extra));
        }
        metadata.requires_dist.push_back(std::move(requirement));
    }
    return true;
}

std::optional<pypi::Metadata> requirements_in(const TomlValue& document, const TomlValue& project) {
    for (const std::string& field : texts_in(project.find("dynamic"))) {
        if (field == "dependencies" || field == "optional-dependencies" ||
            field == "requires-python") {
            return std::nullopt;
        }
    }
    pypi::Metadata metadata;
    const TomlValue* always = project.find("dependencies");
    // Poetry fills in the list from its own table, even where `dynamic` does not say so.
    if (always == nullptr ? member_at(document, "tool.poetry.dependencies") != nullptr
                          : !add_declared(metadata, *always, "")) {
        return std::nullopt;
    }
    if (const TomlValue* extras = project.find("optional-dependencies")) {
        for (const TomlValue& list : extras->as_table()) {
            metadata.provides_extra.push_back(pypi::normalize_name(list.key));
            if (!add_declared(metadata, list, metadata.provides_extra.back())) {
                return std::nullopt;
            }
        }
    }
    std::sort(metadata.provides_extra.begin(), metadata.provides_extra.end());
    if (const TomlValue* python = project.find("requires-python")) {
        metadata.requires_python =
            pypi::SpecifierSet::parse(python->as_text(), pypi::Strictness::lenient);
    }
    return metadata;
}

StaticMetadata static_metadata_in(const TomlValue& document) {
    StaticMetadata found;
    const TomlValue* project = member_at(document, "project");
    const TomlValue* name = member_at(document, "project.name");
    if (name == nullptr) {
        name = member_at(document, "tool.poetry.name");
        project = nullptr;
    }
    try {
        found.name = name != nullptr ? pypi::normalize_name(name->as_text()) : "";
        if (project != nullptr) {
            if (const TomlValue* version = project->find("version")) {
                found.version = pypi::Version::try_parse(version->as_text());
            }
            found.metadata = requirements_in(document, *project);
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the backend is the judge of its table
    }
    if (found.metadata) {
        found.metadata->name = found.name;
        found.metadata->version = found.version.value_or(pypi::Version());
    }
    return found;
}

/// The files, relative to the folder, from which backends commonly compute metadata.
std::set<std::string> deciding_files(const fs::path& folder, const TomlValue& document) {
    std::set<std::string> files{"setup.py", "setup.cfg"};
    for (const std::string inner : {"", "requirements/"}) {
        for (const std::string& name : names_in(folder / inner)) {
            const std::string path = to_lower(inner + name);
            if (path == "version" || path == "version.txt" ||
                glob_matches("requirements*.txt", path) || glob_matches("requirements*.in", path)) {
                files.insert(inner + name);
            }
        }
    }
    if (const TomlValue* dynamic = member_at(document, "tool.setuptools.dynamic")) {
        std::vector<const TomlValue*> fields{member_at(*dynamic, "version"),
                                             member_at(*dynamic, "dependencies")};
        if (const TomlValue* extras = member_at(*dynamic, "optional-dependencies")) {
            for (const TomlValue& extra : extras->items) {
                fields.push_back(&extra);
            }
        }
        std::erase(fields, nullptr);
        for (const TomlValue* field : fields) {
            const auto named = texts_in(field->find("file"));
            files.insert(named.begin(), named.end());
        }
    }
    return files;
}

bool is_project_folder(const LockedPackage& package) {
    return package.folder() != nullptr && package.url == "." &&
           package.source_build()->subdirectory.empty();
}

/// Without these keys of `[project]`, unless only the backend can tell the project's requirements.
TomlValue without_listed(TomlValue document, std::initializer_list<std::string_view> keys) {
    if (static_metadata_in(document).metadata) {
        TomlValue& project =
            *first_where(document.items, [](auto& each) { return each.has_key("project"); });
        std::erase_if(project.items,
                      [keys](const TomlValue& each) { return contains(keys, each.key); });
    }
    return document;
}

std::string folder_change(const LockedPackage& package, const Locate& locate) {
    const std::string url = package.url.value_or("");
    fs::path folder;
    try {
        folder = locate(url).file_path() / package.source_build()->subdirectory;
    } catch (const Error&) {
        return "";
    }
    if (!leads_to_folder(folder)) {
        const bool travels_with_project =
            !url.starts_with("file:/") && without_file_scheme(url).find_first_of("/~$") != 0;
        return travels_with_project ? fmt::format("the folder `{}` is gone", url) : "";
    }
    try {
        if (metadata_digest_of(package, folder) == package.folder()->metadata_digest) {
            return "";
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): locking says what is wrong with it
    }
    return fmt::format("the metadata of `{}` in `{}` changed", package.name, url);
}

} // namespace

bool is_binding(const pypi::Metadata& metadata) {
    const auto format = pypi::Version::try_parse(metadata.metadata_version);
    return format && *format >= pypi::Version::parse("2.2") &&
           std::ranges::none_of(metadata.dynamic, [](const auto& field) {
               return field == "requires-dist" || field == "requires-python" ||
                      field == "provides-extra";
           });
}

StaticMetadata read_pkg_info(std::string_view text) try {
    pypi::Metadata metadata = pypi::Metadata::parse(text);
    pypi::disarm_variables(metadata.requires_dist);
    StaticMetadata found{metadata.name, metadata.version};
    if (is_binding(metadata)) {
        found.metadata = std::move(metadata);
    }
    return found;
} catch (const Error&) {
    return {};
}

StaticMetadata read_project_table(std::string_view text, const std::string& file) {
    return static_metadata_in(TomlValue::parse(decode_text(text, file), file));
}

StaticMetadata read_static_metadata(const fs::path& folder, bool is_sdist) {
    const auto pkg_info = is_sdist ? read_file_if_present(folder / "PKG-INFO") : std::nullopt;
    StaticMetadata recorded = read_pkg_info(pkg_info.value_or(""));
    const auto table =
        recorded.metadata ? std::nullopt : read_file_if_present(folder / "pyproject.toml");
    if (!table) {
        return recorded;
    }
    StaticMetadata found = read_project_table(*table, "pyproject.toml");
    found.name = found.name.empty() ? recorded.name : found.name;
    found.version = found.version ? found.version : recorded.version;
    if (found.metadata && found.version) {
        found.metadata->version = *found.version;
    }
    return found;
}

std::string metadata_text(const pypi::Metadata& metadata) {
    std::set<std::string> requirements;
    for (const pypi::Requirement& requirement : metadata.requires_dist) {
        requirements.insert(requirement.str());
    }
    return fmt::format("{}\n{}\n{}\n{}\n{}\n", metadata.name, metadata.version.str(),
                       metadata.requires_python.str(), join(metadata.provides_extra, ","),
                       join({requirements.begin(), requirements.end()}, "\n"));
}

Sha256 metadata_digest_of(const LockedPackage& package, const fs::path& folder) {
    const std::string text =
        decode_text(read_file_if_present(folder / "pyproject.toml").value_or(""), "pyproject.toml");
    const auto own = is_project_folder(package) ? build_part_of_manifest(folder) : std::nullopt;
    TomlValue document = own ? *own : TomlValue::parse(text, "pyproject.toml");
    if (own) {
        document = without_listed(std::move(document), {"dependencies", "optional-dependencies"});
    }
    const StaticMetadata found = static_metadata_in(document);
    if (found.metadata && found.version) {
        const TomlValue* system = document.find("build-system");
        return Sha256::of(metadata_text(*found.metadata) +
                          (system != nullptr ? toml_inline(*system) : ""));
    }
    std::string inputs = toml_inline(document);
    for (const std::string& file : deciding_files(folder, document)) {
        if (leads_to_file(folder / file)) {
            inputs += fmt::format("\n{} {}", file,
                                  Sha256::of(decode_unchecked(read_file(folder / file))).hex());
        }
    }
    return Sha256::of(inputs);
}

std::optional<pypi::Metadata> metadata_of_own_project(const LockedPackage& package,
                                                      const fs::path& folder,
                                                      const pypi::Version& version) {
    const auto own = is_project_folder(package) ? build_part_of_manifest(folder) : std::nullopt;
    std::optional<pypi::Metadata> metadata = own ? static_metadata_in(*own).metadata : std::nullopt;
    if (metadata) {
        metadata->version = version;
        std::erase_if(metadata->requires_dist,
                      [](const pypi::Requirement& each) { return !each.marker.mentions("extra"); });
    }
    return metadata;
}

bool edit_changes_own_project(std::string_view before, std::string_view after) {
    const auto read_by_lock = [](std::string_view bytes) {
        const auto own = build_part_of_text(bytes);
        return own ? toml_inline(without_listed(*own, {"dependencies"})) : "";
    };
    return read_by_lock(before) != read_by_lock(after);
}

std::vector<std::string> changed_folders(const std::vector<LockedPackage>& packages,
                                         const Locate& locate) {
    std::set<std::string> changes;
    for (const LockedPackage* package : with_build_packages(packages)) {
        if (package->folder() != nullptr) {
            changes.insert(folder_change(*package, locate));
        }
    }
    changes.erase("");
    return {changes.begin(), changes.end()};
}

} // namespace lockstep
