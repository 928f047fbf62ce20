#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/locks/readers.hpp"
#include "interop/import/specs/uv_builds.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop::locks {
namespace {

PackageFile uv_file(const TomlValue& table, const std::string& fallback) {
    std::string location = text_at(table, "url");
    for (const char* key : {"path", "filename"}) {
        location = location.empty() ? text_at(table, key) : location;
    }
    PackageFile file = file_at(location.empty() ? fallback : location);
    if (const TomlValue* hash = table.find("hash")) {
        hash->parsed([&](const std::string& text) {
            take_hash(file, text.substr(0, text.find(':')), text.substr(text.find(':') + 1));
        });
    }
    take_size_and_time(file, table);
    return file;
}

void take_uv_source(LockEntry& entry, const TomlValue& source) {
    const auto has = [&](const char* key) { return !text_at(source, key).empty(); };
    const auto take = [&](LockEntry::Kind kind, const char* key) {
        entry.kind = kind;
        entry.location = without_logins(text_at(source, key));
        entry.subdirectory = text_at(source, "subdirectory");
    };
    if (has("registry")) {
        entry.source = without_logins(text_at(source, "registry"));
    } else if (has("git")) {
        take_git(entry, text_at(source, "git"));
    } else if (has("url") || has("path")) {
        take(LockEntry::Kind::archive, has("url") ? "url" : "path");
    } else if (has("directory") || has("editable")) {
        entry.editable = has("editable");
        take(LockEntry::Kind::folder, entry.editable ? "editable" : "directory");
    } else if (has("virtual")) {
        take(LockEntry::Kind::project, "virtual");
    } else {
        throw source.error("`" + entry.name + "` has a kind of source that lockstep does not know");
    }
}

LockEntry uv_entry(const TomlValue& package) {
    LockEntry entry{.name = project_name(required(package, "name")),
                    .version = version_at(package, "version"),
                    .line = package.begin.line};
    take_uv_source(entry, required(package, "source"));
    for (const TomlValue& wheel : items_at(package, "wheels")) {
        entry.files.push_back(uv_file(wheel, entry.location));
    }
    if (const TomlValue* sdist = package.find("sdist")) {
        entry.files.push_back(uv_file(*sdist, entry.location));
    }
    if (entry.kind == LockEntry::Kind::indexed) {
        required(package, "version");
    }
    return entry;
}

std::vector<std::string> uv_extras(const TomlValue& table) {
    std::vector<std::string> extras;
    for (const char* key : {"extra", "extras"}) {
        for (const TomlValue& name : items_at(table, key)) {
            extras.push_back(project_name(name));
        }
    }
    std::ranges::sort(extras);
    return extras;
}

pypi::Requirement uv_requirement(const TomlValue& table) {
    return {.name = project_name(required(table, "name")),
            .extras = uv_extras(table),
            .specifiers = python_range_at(table, "specifier"),
            .marker = marker_in(member(table, "marker"))};
}

class UvLinker {
public:
    UvLinker(const std::vector<TomlValue>& packages, const ForeignLock& lock)
        : packages_(packages), lock_(lock) {
        for (std::size_t i = 0; i < lock.entries.size(); ++i) {
            by_name_[lock.entries[i].name].push_back(i);
        }
    }

    UvLinks links_of(const TomlValue& package) const {
        UvLinks links{.always = edges(package, "dependencies")};
        for (const auto& [key, parts] : {std::pair("optional-dependencies", &links.extras),
                                         {"dev-dependencies", &links.groups},
                                         {"dependency-groups", &links.groups}}) {
            const TomlValue& table = member(package, key);
            for (const TomlValue& part : table.as_table()) {
                (*parts)[pypi::normalize_name(part.key)] = edges(table, part.key);
            }
        }
        const TomlValue& metadata = member(package, "metadata");
        for (const TomlValue& item : items_at(metadata, "requires-dist")) {
            links.declared.push_back({uv_requirement(item)});
        }
        for (const TomlValue& extra : items_at(metadata, "provides-extras")) {
            links.extras[project_name(extra)];
        }
        for (const TomlValue& group : member(metadata, "requires-dev").as_table()) {
            const std::string name = pypi::normalize_name(group.key);
            links.groups[name];
            for (const TomlValue& item : group.items) {
                links.declared.push_back({uv_requirement(item), name});
            }
        }
        return links;
    }

    /// A script, or a workspace without a project of its own, keeps its requirements in
    /// `[manifest]`, where they are not resolved to entries.
    UvLinks links_of_manifest(const TomlValue& manifest) const {
        UvLinks links;
        const auto add = [&](const TomlValue& item, const std::string& group) {
            links.declared.push_back({uv_requirement(item), group});
            const pypi::Requirement& wanted = links.declared.back().requirement;
            for (const std::size_t place : named(item)) {
                (group.empty() ? links.always : links.groups[group])
                    .push_back({place, wanted.extras, fork_marker(place, wanted.marker)});
            }
        };
        for (const TomlValue& item : items_at(manifest, "requirements")) {
            add(item, "");
        }
        for (const TomlValue& group : member(manifest, "dependency-groups").as_table()) {
            for (const TomlValue& item : group.items) {
                add(item, pypi::normalize_name(group.key));
            }
        }
        return links;
    }

private:
    std::vector<std::size_t> named(const TomlValue& item) const {
        const auto found = by_name_.find(project_name(required(item, "name")));
        return found == by_name_.end() ? std::vector<std::size_t>{} : found->second;
    }

    pypi::Marker fork_marker(std::size_t place, const pypi::Marker& own) const {
        std::vector<std::string> forks = markers_at(packages_[place], "resolution-markers");
        std::erase(forks, "");
        return pypi::Marker::both(pypi::Marker::parse(join(forks, " or ")), own);
    }

    /// A dependency gives its version and source only where its name is not enough.
    std::size_t entry_of(const TomlValue& item) const {
        const std::string version = version_at(item, "version");
        const TomlValue* source = item.find("source");
        std::vector<std::size_t> places = named(item);
        std::erase_if(places, [&](std::size_t place) {
            return (!version.empty() && version != lock_.entries[place].version) ||
                   (source != nullptr && !(*source == member(packages_[place], "source")));
        });
        if (places.size() != 1) {
            throw item.error(fmt::format("the dependency `{}` fits {} of the lock's packages",
                                         text_at(item, "name"),
                                         places.empty() ? "none" : "several"),
                             {}, "the file may have been cut or edited; `uv lock` writes it again");
        }
        return places[0];
    }

    std::vector<UvEdge> edges(const TomlValue& table, std::string_view key) const {
        std::vector<UvEdge> found;
        for (const TomlValue& item : items_at(table, key)) {
            found.push_back({entry_of(item), uv_extras(item), marker_in(member(item, "marker"))});
        }
        return found;
    }

    const std::vector<TomlValue>& packages_;
    const ForeignLock& lock_;
    std::map<std::string, std::vector<std::size_t>> by_name_;
};

void take_uv_settings(const TomlValue& root, ForeignLock& lock) {
    lock.requires_python = python_range_at(root, "requires-python");
    lock.supported = markers_at(root, "supported-markers");
    for (const TomlValue& set : items_at(root, "conflicts")) {
        lock.conflicts.emplace_back();
        for (const TomlValue& item : set.items) {
            const std::string group = text_at(item, "group");
            lock.conflicts.back().push_back({project_name(required(item, "package")),
                                             pypi::normalize_name(group + text_at(item, "extra")),
                                             !group.empty()});
        }
    }
    lock.constraints =
        transformed(items_at(member(root, "manifest"), "constraints"), uv_requirement);
    lock.overrides = transformed(items_at(member(root, "manifest"), "overrides"), uv_requirement);
    const TomlValue& options = member(root, "options");
    const bool is_simple_date = options.find("exclude-newer-span") == nullptr &&
                                options.find("exclude-newer-package") == nullptr;
    lock.exclude_newer = is_simple_date ? time_at(options, "exclude-newer") : std::nullopt;
    for (const TomlValue& option : options.as_table()) {
        if (option.has_key("prerelease-mode") && option.text == "allow") {
            lock.prerelease = Prerelease::allow;
        } else if (!option.has_key("exclude-newer")) {
            lock.remarks.push_back(
                {"uv's `" + option.key + "` is not carried over; the pins keep what it chose", "",
                 option.place(), Diagnostic::Severity::note});
        }
    }
    for (const TomlValue& setting : member(root, "manifest").as_table()) {
        if (setting.has_key("build-constraints") || setting.has_key("excludes")) {
            lock.remarks.push_back(
                {"uv's `" + setting.key + "` is not carried over", "", setting.place()});
        }
    }
}

/// An entry for a package's version goes before one for all its versions.
void take_uv_metadata(const TomlValue& manifest, ForeignLock& lock) {
    for (const TomlValue& item : items_at(manifest, "dependency-metadata")) {
        const auto [name, metadata] = uv_declared_metadata(item);
        for (LockEntry& entry : lock.entries) {
            if (entry.name == name &&
                (metadata.version.empty() ? !entry.metadata : metadata.version == entry.version)) {
                entry.metadata = metadata;
            }
        }
    }
}

/// `uv sync` installs the project in the lock's folder, or every member if there is none.
std::vector<std::size_t> uv_roots(const TomlValue& manifest, const ForeignLock& lock) {
    const auto members = texts_at(manifest, "members");
    std::vector<std::size_t> roots;
    for (std::size_t i = 0; i < lock.entries.size(); ++i) {
        const LockEntry& entry = lock.entries[i];
        if (entry.location == "." || entry.location == "./") {
            return {i};
        }
        if (contains(members, entry.name)) {
            roots.push_back(i);
        }
    }
    return roots;
}

/// Where nothing says which entries are the project, it is those that nothing depends on.
UvLinks links_to_loose_entries(const ForeignLock& lock) {
    std::vector<bool> is_needed(lock.entries.size());
    for (const LockEntry& entry : lock.entries) {
        for (const UvEdge& edge : entry.links.always) {
            is_needed[edge.entry] = true;
        }
    }
    UvLinks links;
    for (std::size_t i = 0; i < lock.entries.size(); ++i) {
        if (!is_needed[i]) {
            links.always.push_back({i});
        }
    }
    return links;
}

} // namespace

void read_uv(const TomlValue& root, ForeignLock& lock) {
    const TomlValue& version = required(root, "version");
    if (version.as_text() != "1") {
        throw unknown_version(version, lock, "version 1");
    }
    if (const TomlValue* old = root.find("distribution")) {
        throw old->error("this is a uv.lock from before uv 0.3", {}, "run a newer `uv lock`");
    }
    take_uv_settings(root, lock);
    const auto& packages = items_at(root, "package");
    lock.entries = transformed(packages, uv_entry);
    const UvLinker linker(packages, lock);
    for (std::size_t i = 0; i < packages.size(); ++i) {
        lock.entries[i].links = linker.links_of(packages[i]);
    }
    const TomlValue& manifest = member(root, "manifest");
    take_uv_metadata(manifest, lock);
    lock.roots = uv_roots(manifest, lock);
    UvLinks own = linker.links_of_manifest(manifest);
    if (own.declared.empty() && lock.roots.empty()) {
        own = links_to_loose_entries(lock);
    }
    lock.roots.push_back(lock.entries.size());
    lock.entries.push_back({.kind = LockEntry::Kind::project, .links = std::move(own)});
    for (const std::size_t place : lock.roots) {
        const LockEntry& project = lock.entries[place];
        for (const auto* parts : {&project.links.extras, &project.links.groups}) {
            for (const auto& part : *parts) {
                lock.parts.push_back({project.name, part.first, parts == &project.links.groups});
            }
        }
    }
    lock.default_groups = {"dev"};
}

} // namespace lockstep::interop::locks
