#include "lockfiles/manifest/uv_sources.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/manifest/table_merging.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

std::string source_text(const TomlValue& source, std::string_view key) {
    const TomlValue* value = source.find(key);
    return value == nullptr ? "" : value->as_text();
}

/// The extra or the group to which a source is limited, or "".
std::string source_group(const TomlValue& source) {
    const TomlValue* name = source.find(source.find("extra") != nullptr ? "extra" : "group");
    return name == nullptr ? "" : name->parsed(parse_group_name);
}

pypi::Marker source_marker(const TomlValue& source) {
    const TomlValue* marker = source.find("marker");
    return marker == nullptr ? pypi::Marker() : marker->parsed(pypi::Marker::parse);
}

/// As it can follow `@`. Empty if the source names no repository, URL or path.
std::string source_address(const TomlValue& source) {
    std::string address = source_text(source, "url");
    if (const std::string git = source_text(source, "git"); !git.empty()) {
        const std::string ref =
            source_text(source, "rev") + source_text(source, "tag") + source_text(source, "branch");
        address = fmt::format("git+{}{}{}", without_git_prefix(git), ref.empty() ? "" : "@", ref);
    } else if (const std::string path = dotted_path(source_text(source, "path")); !path.empty()) {
        address = path.find_first_of(" #;?") == std::string::npos ? path : file_reference(path);
    }
    const std::string folder = source_text(source, "subdirectory");
    return address.empty() || folder.empty() ? address : address + "#subdirectory=" + folder;
}

Error unfollowed_source(const TomlValue& source, const std::string& project,
                        const std::string& cause) {
    const ManifestFile file = ManifestFile::pyproject();
    return source.error(
        fmt::format("lockstep cannot follow this source of `{}`", project), {cause},
        fmt::format(
            "give its folder or address in the list `pypi` {}:\npypi = [\"{} @ ./FOLDER\"]\n"
            "`editable = true` below `{}` then uses a folder's files in place",
            file.top(), project, file.heading("build." + project)));
}

std::string package_index_hint(const TargetSpec& spec, const std::string& project,
                               const std::string& index) {
    return fmt::format("choose this target's index with:\n{}\n{} = \"{}\"",
                       spec.manifest.heading("targets." + spec.name + ".package-index"), project,
                       index);
}

bool source_applies(const TomlValue& source, const std::string& project, const TargetSpec& spec) {
    if (const std::string name = source_group(source); !name.empty()) {
        const Requests* group = find_in(spec.groups, name);
        if (group == nullptr || group->pypi.empty()) {
            return false;
        }
    }
    const pypi::Marker marker = source_marker(source);
    const bool reads_python = contains_any(marker.str(), {"python_", "implementation_version"});
    std::set<bool> answers;
    for (const pypi::Version& python :
         reads_python ? pythons_within(spec.python) : std::vector{pypi::Version::parse("3")}) {
        answers.insert(marker.evaluate(marker_environment(spec.facts, python)));
    }
    if (answers.size() > 1) {
        throw source.error(
            fmt::format("whether `{}` has this source depends on the Python of target `{}`",
                        project, spec.name),
            {},
            "set `python` to one version, or " +
                package_index_hint(spec, project, source_text(source, "index")));
    }
    return answers.contains(true);
}

/// Adds the projects that a table of the manifest, or one inside it, asks for by address.
void find_addressed_projects(const TomlValue& scope, std::set<std::string>& projects) {
    for (const TomlValue* item : list_in(scope.find("pypi"))) {
        if (item->text.find('@') != std::string::npos) {
            projects.insert(item->parsed(
                [](const std::string& text) { return pypi::Requirement::parse(trim(text)).name; }));
        }
    }
    for (const TomlValue& group : members_in(scope.find("groups"))) {
        find_addressed_projects(group, projects);
    }
}

} // namespace

UvSources::UvSources(const TomlValue& document, const UvTable& uv) : document_(document), uv_(uv) {
    if (const TomlValue* own = member_at(document, ManifestFile::pyproject().root_table)) {
        find_addressed_projects(*own, overruled_);
        for (const TomlValue& entry : members_in(own->find("package-index"))) {
            overruled_.insert(entry.string_here(entry.key).parsed(parse_project));
        }
    }
}

const TomlValue* UvSources::sources_of(const std::string& project) const {
    const TomlValue* off = uv_.find("no-sources");
    return (off != nullptr && off->as_boolean()) || overruled_.contains(project) ||
                   project == declared_project_name(document_)
               ? nullptr
               : member_named(uv_.find("sources"), project);
}

void UvSources::check_index(const TomlValue& source, const std::string& project) const {
    const std::string name = source_text(source, "index");
    for (const TomlValue* index : list_in(uv_.find("index"))) {
        if (source_text(*index, "name") != name) {
            continue;
        }
        if (source_text(*index, "format") == "flat") {
            throw unfollowed_source(source, project, "a package cannot be tied to a flat index");
        }
        return;
    }
    throw source.error(fmt::format("there is no index `{}`", name), {},
                       "declare it under `[[tool.uv.index]]`");
}

std::vector<pypi::Requirement> UvSources::requests_for(const pypi::Requirement& request,
                                                       const StandardList& list) {
    required_.insert(request.name);
    std::vector<pypi::Requirement> requests;
    bool is_replaced = false;
    for (const TomlValue* source : list_in(sources_of(request.name))) {
        if (const std::string group = source_group(*source); !group.empty() && group != list.name) {
            continue;
        }
        if (source->find("index") != nullptr) {
            check_index(*source, request.name);
            continue;
        }
        pypi::Requirement addressed{request.name, request.extras, {}, source_address(*source)};
        if (addressed.url.empty()) {
            throw unfollowed_source(*source, request.name,
                                    source->find("workspace") != nullptr
                                        ? "lockstep has no workspaces"
                                        : "it names no index, repository, URL or path");
        }
        if (const TomlValue* package = source->find("package");
            package != nullptr && !package->as_boolean()) {
            throw unfollowed_source(*source, request.name,
                                    "lockstep installs every folder that is required");
        }
        const pypi::Marker marker = source_marker(*source);
        addressed.marker = pypi::Marker::both(request.marker, marker);
        is_replaced |= marker.empty();
        requests.push_back(std::move(addressed));
        if (const TomlValue* editable = source->find("editable");
            editable != nullptr && editable->as_boolean()) {
            editables_[request.name] = editable;
        }
    }
    if (!is_replaced) {
        requests.push_back(request);
    }
    return requests;
}

void UvSources::add_editables(TomlValue& manifest) const {
    for (const auto& [project, place] : editables_) {
        set_build_default(manifest, project, "editable", *place);
    }
}

void UvSources::choose_indexes(TargetSpec& spec) const {
    for (const std::string& project : required_) {
        if (spec.sources.package_index.contains(project)) {
            continue;
        }
        for (const TomlValue* source : list_in(sources_of(project))) {
            if (source->find("index") == nullptr || !source_applies(*source, project, spec)) {
                continue;
            }
            const std::string index = source->find("index")->parsed(parse_source);
            const std::string& chosen =
                spec.sources.package_index.try_emplace(project, index).first->second;
            if (chosen != index) {
                const std::string group = source_group(*source);
                throw source->error(
                    fmt::format("in target `{}`, `{}` would come from both `{}` and `{}`",
                                spec.name, project, chosen, index),
                    {"a target is solved with all its groups"},
                    group.empty() ? package_index_hint(spec, project, index)
                                  : group_off_hint(spec, group));
            }
        }
    }
}

} // namespace lockstep
