#include "interop/import/locks/poetry_lock.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/locks/readers.hpp"
#include "interop/import/locks/target_settings.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <filesystem>
#include <fmt/format.h>

namespace lockstep::interop::locks {
namespace {

void take_poetry_source(LockEntry& entry, const TomlValue& package) {
    const TomlValue& source = member(package, "source");
    const std::string type = to_lower(text_at(source, "type"));
    const std::string url = text_at(source, "url");
    if (type.empty() || type == "legacy") {
        entry.source = url.empty() ? "pypi" : without_logins(url);
    } else if (type == "git") {
        take_git(entry, git_location(url));
        entry.commit =
            text_at(source, source.find("resolved_reference") ? "resolved_reference" : "reference");
    } else if (type == "directory" || type == "file" || type == "url") {
        entry.kind = type == "directory" ? LockEntry::Kind::folder : LockEntry::Kind::archive;
        entry.location = without_logins(required(source, "url").as_text());
        entry.editable = type == "directory" && member(package, "develop").text == "true";
    } else {
        throw source.error("`" + entry.name + "` has a kind of source that lockstep does not know");
    }
    entry.subdirectory = text_at(source, "subdirectory");
}

/// Before version 2.0 the files are in `[metadata]`, by name, and at first only their hashes.
std::vector<PackageFile> poetry_files(const LockEntry& entry, const TomlValue& package,
                                      const TomlValue& metadata) {
    const TomlValue* list = package.find("files");
    for (const char* key : {"files", "hashes"}) {
        list = list != nullptr ? list : member(metadata, key).find(text_at(package, "name"));
    }
    std::vector<PackageFile> files;
    for (const TomlValue& item : members_in(list)) {
        PackageFile file{{item.is_table() ? text_at(item, "file") : ""}};
        (item.is_table() ? required(item, "hash") : item).parsed([&](const std::string& hash) {
            const std::size_t colon = hash.find(':');
            take_hash(file, colon == hash.npos ? "sha256" : hash.substr(0, colon),
                      hash.substr(colon + 1));
        });
        const auto version = pypi::file_version(file.name, entry.name);
        if (package.find("files") != nullptr || !version ||
            version == pypi::Version::try_parse(entry.version)) {
            files.push_back(std::move(file));
        }
    }
    std::ranges::stable_partition(files,
                                  [](const auto& one) { return one.name.ends_with(".whl"); });
    return files;
}

LockEntry poetry_entry(const TomlValue& package, const TomlValue& metadata) {
    required(package, "version");
    LockEntry entry{.name = project_name(required(package, "name")),
                    .version = version_at(package, "version"),
                    .line = package.begin.line};
    take_poetry_source(entry, package);
    const std::vector<PackageFile> files = poetry_files(entry, package, metadata);
    if (entry.kind == LockEntry::Kind::indexed) {
        // Poetry lists no files of an index that gives no hashes. The version still holds.
        entry.files = files.empty() ? std::vector<PackageFile>(1) : files;
    } else if (entry.kind == LockEntry::Kind::archive) {
        PackageFile& file = entry.files.emplace_back(file_at(entry.location));
        if (const auto* listed =
                first_where(files, [&](auto& one) { return one.name == file.name; })) {
            file.sha256 = listed->sha256;
            file.md5 = listed->md5;
        }
    }
    return entry;
}

/// Turns tables of dependencies, which the lock and the project write alike, into PoetryNeeds.
class PoetryLinker {
public:
    PoetryLinker(const std::vector<TomlValue>& packages, const ForeignLock& lock)
        : packages_(packages), lock_(lock) {
        for (std::size_t i = 0; i < lock.entries.size(); ++i) {
            by_name_[lock.entries[i].name].push_back(i);
        }
    }

    bool is_forked(std::size_t place) const {
        return by_name_.at(lock_.entries[place].name).size() > 1;
    }

    /// `extras` lists, for each extra, the optional ones among `dependencies` that it brings.
    std::vector<PoetryNeed> needs(const TomlValue& dependencies, const TomlValue& extras,
                                  bool is_project) const {
        std::vector<PoetryNeed> found;
        for (const TomlValue& dependency : dependencies.as_table()) {
            for (const TomlValue* entry : dependency.as_list()) {
                const TomlValue* marker = entry->find("markers");
                if (dependency.has_key("python") || (marker && marker->text == "<empty>")) {
                    continue;
                }
                PoetryNeed need = need_of(pypi::normalize_name(dependency.key), *entry, is_project);
                for (const TomlValue& extra : extras.as_table()) {
                    if (std::ranges::any_of(extra.items, [&](const TomlValue& item) {
                            return name_in_spec(item.text, false) == need.request.name;
                        })) {
                        need.extras.push_back(pypi::normalize_name(extra.key));
                    }
                }
                found.push_back(std::move(need));
            }
        }
        return found;
    }

    /// The same for a list of the standard tables, which `extra` brings unless that is "".
    std::vector<PoetryNeed> standard_needs(const TomlValue& list, const std::string& extra) const {
        std::vector<PoetryNeed> found;
        for (const TomlValue& item : list.items) {
            if (item.is_table()) {
                continue;
            }
            PoetryNeed need{
                .request = item.parsed([](auto& text) { return pypi::Requirement::parse(text); }),
                .is_optional = !extra.empty(),
                .extras = {extra},
                .is_request = true};
            need.request.url.clear();
            if (const auto* namesakes = find_in(by_name_, need.request.name)) {
                need.fitting = *namesakes;
            }
            keep_versions_within({need.request.specifiers}, need);
            found.push_back(std::move(need));
        }
        return found;
    }

private:
    void keep_versions_within(const std::vector<pypi::SpecifierSet>& ranges,
                              PoetryNeed& need) const {
        std::erase_if(need.fitting, [&](std::size_t place) {
            const auto locked = pypi::Version::parse(lock_.entries[place].version);
            return std::ranges::none_of(ranges, [&](auto& one) { return one.contains(locked); });
        });
    }

    PoetryNeed need_of(const std::string& name, const TomlValue& entry, bool is_project) const {
        PoetryNeed need{.request = {.name = name, .marker = poetry_marker(entry)},
                        .is_request = is_project};
        need.is_optional = entry.is_table() && member(entry, "optional").text == "true";
        for (const TomlValue* extra : list_in(entry.find("extras"))) {
            need.request.extras.push_back(project_name(*extra));
        }
        need.request.extras = sort_unique(std::move(need.request.extras));
        if (const auto* namesakes = find_in(by_name_, name)) {
            need.fitting = *namesakes;
        }
        const TomlValue* version = entry.is_table() ? entry.find("version") : &entry;
        if (version != nullptr && (is_project || need.fitting.size() > 1)) {
            const auto ranges =
                version->parsed([](const auto& text) { return poetry_alternatives(text, false); });
            need.request.specifiers = ranges.size() == 1 ? ranges[0] : pypi::SpecifierSet();
            keep_versions_within(ranges, need);
        }
        if (is_project) {
            keep_own_source(need, entry);
            reject_stale(need, entry);
        }
        return need;
    }

    /// A project may take one package from several sources, each under its own marker.
    void keep_own_source(PoetryNeed& need, const TomlValue& entry) const {
        std::string origin;
        for (const char* key : {"source", "url", "git", "path"}) {
            origin += entry.is_table() ? to_lower(text_at(entry, key)) : "";
        }
        std::vector<std::size_t> same = need.fitting;
        std::erase_if(same, [&](std::size_t place) {
            const TomlValue& source = member(packages_[place], "source");
            return source.items.empty() ? !origin.empty() && origin != "pypi"
                                        : origin != to_lower(text_at(source, "reference")) &&
                                              origin != to_lower(text_at(source, "url"));
        });
        need.fitting = same.empty() ? need.fitting : same;
    }

    /// Poetry 1.1 left its own tools out of a lock, and any release what no allowed Python needs.
    void reject_stale(const PoetryNeed& need, const TomlValue& entry) const {
        if (!lock_.lists_groups && need.fitting.empty() && need.request.marker.empty() &&
            !contains(split_words("pip setuptools wheel distribute"), need.request.name)) {
            throw entry.error(fmt::format("`{}` has no `{}`", lock_.file, need.request.str()),
                              {"the lock is older than this file, so Poetry refuses it too"},
                              "run `poetry lock`, or import this file in place of the lock");
        }
    }

    const std::vector<TomlValue>& packages_;
    const ForeignLock& lock_;
    std::map<std::string, std::vector<std::size_t>> by_name_;
};

void add_poetry_group(ForeignLock& lock, const std::string& name, std::vector<PoetryNeed> needs) {
    const std::string group = name == "main" ? "" : name;
    if (!group.empty()) {
        add_once(lock.parts, {"", group, true});
    }
    for (PoetryNeed& need : needs) {
        need.group = group;
        lock.project_needs->push_back(std::move(need));
    }
}

/// `markers` is one for all of a package's groups, or a table with those of some.
void take_locked_groups(const std::vector<TomlValue>& packages, ForeignLock& lock) {
    for (std::size_t i = 0; i < packages.size(); ++i) {
        const TomlValue& markers = member(packages[i], "markers");
        for (const TomlValue* group : required(packages[i], "groups").as_list()) {
            const TomlValue& marker =
                markers.is_table() ? member(markers, group->as_text()) : markers;
            if (marker.text != "<empty>") {
                add_poetry_group(
                    lock, project_name(*group),
                    {{{.name = lock.entries[i].name, .marker = marker_in(marker)}, {i}}});
            }
        }
    }
}

/// Where `[project]` lists the dependencies, Poetry's own table only says where they come from.
void take_project_groups(const TomlValue& document, const PoetryLinker& linker, ForeignLock& lock) {
    const auto add = [&](const std::string& group, std::vector<PoetryNeed> needs) {
        if (lock.lists_groups) {
            // Such a lock stands alone, so what the project has gained since does not count.
            std::erase_if(needs, [](const PoetryNeed& need) { return need.fitting.empty(); });
        }
        add_poetry_group(lock, pypi::normalize_name(group), std::move(needs));
    };
    const TomlValue& poetry = member(member(document, "tool"), "poetry");
    const auto add_table = [&](const std::string& group, const TomlValue& dependencies) {
        add(group, linker.needs(dependencies, member(poetry, "extras"), true));
    };
    const TomlValue* standard = nullptr;
    if (lock.lists_groups) {
        const TomlValue& project = member(document, "project");
        standard = project.find("dependencies");
        for (const TomlValue& extra : member(project, "optional-dependencies").as_table()) {
            add("main", linker.standard_needs(extra, pypi::normalize_name(extra.key)));
        }
        for (const TomlValue& group : member(document, "dependency-groups").as_table()) {
            add(group.key, linker.standard_needs(group, ""));
        }
    }
    if (standard != nullptr) {
        add("main", linker.standard_needs(*standard, ""));
    } else {
        add_table("main", member(poetry, "dependencies"));
    }
    if (const TomlValue* dev = poetry.find("dev-dependencies")) {
        add_table("dev", *dev);
    }
    for (const TomlValue& group : member(poetry, "group").as_table()) {
        add_table(group.key, member(group, "dependencies"));
    }
}

} // namespace

void read_poetry_lock(const TomlValue& root, const std::optional<std::string>& project,
                      ForeignLock& lock) {
    const TomlValue& metadata = required(root, "metadata");
    const std::string version = text_at(metadata, "lock-version");
    if (!version.empty() && !version.starts_with("1.") && !version.starts_with("2.")) {
        throw unknown_version(member(metadata, "lock-version"), lock, "versions 1 and 2");
    }
    if (const TomlValue* python = metadata.find("python-versions")) {
        if (python->as_text().find('|') == std::string::npos) {
            lock.requires_python = python->parsed(poetry_specifiers);
        } else {
            lock.supported = {python->parsed(poetry_python_marker).str()};
        }
    }
    const auto& packages = items_at(root, "package");
    lock.entries =
        transformed(packages, [&](const auto& one) { return poetry_entry(one, metadata); });
    lock.lists_groups = std::ranges::all_of(packages, [](auto& one) { return one.find("groups"); });
    const PoetryLinker linker(packages, lock);
    for (std::size_t i = 0; i < packages.size(); ++i) {
        lock.entries[i].needs =
            linker.needs(member(packages[i], "dependencies"), member(packages[i], "extras"), false);
        if (!lock.lists_groups && linker.is_forked(i)) {
            lock.entries[i].marker =
                required(packages[i], "python-versions").parsed(poetry_python_marker);
        }
    }
    for (const TomlValue& extra : member(root, "extras").as_table()) {
        lock.parts.push_back({"", pypi::normalize_name(extra.key), false});
    }
    lock.default_groups = {"dev"};
    if (lock.lists_groups) {
        lock.project_needs.emplace();
        take_locked_groups(packages, lock);
    }
    if (project) {
        const std::string file =
            std::filesystem::path(lock.file).replace_filename("pyproject.toml").string();
        const TomlValue document = parse_newer_toml(*project, file);
        if (!lock.lists_groups && member_at(document, "tool.poetry") != nullptr) {
            lock.project_needs.emplace();
        }
        if (lock.project_needs) {
            take_project_groups(document, linker, lock);
        }
    }
}

} // namespace lockstep::interop::locks
