#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/locks/readers.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>

// PEP 751.

namespace lockstep::interop::locks {
namespace {

std::string pylock_location(const TomlValue& table) {
    const std::string url = text_at(table, "url");
    return url.empty() ? required(table, table.find("path") != nullptr ? "path" : "url").as_text()
                       : url;
}

PackageFile pylock_file(const TomlValue& table) {
    PackageFile file = file_at(pylock_location(table));
    if (const std::string name = text_at(table, "name"); !name.empty()) {
        file.name = name;
    }
    take_hashes(file, member(table, "hashes"));
    take_size_and_time(file, table);
    return file;
}

void take_pylock_files(LockEntry& entry, const TomlValue& package) {
    entry.files = transformed(items_at(package, "wheels"), pylock_file);
    if (const TomlValue* sdist = package.find("sdist")) {
        entry.files.push_back(pylock_file(*sdist));
    }
    entry.source = without_logins(text_at(package, "index"));
    if (entry.source.empty() && !entry.files.empty()) {
        entry.source = index_serving(entry.files[0].url);
    }
}

void take_pylock_source(LockEntry& entry, const TomlValue& package) {
    const TomlValue* vcs = package.find("vcs");
    const TomlValue* directory = package.find("directory");
    const TomlValue* archive = package.find("archive");
    take_pylock_files(entry, package);
    const std::vector<bool> given{vcs != nullptr, directory != nullptr, archive != nullptr,
                                  !entry.files.empty()};
    if (std::ranges::count(given, true) != 1) {
        throw package.error("`" + entry.name + "` needs exactly one kind of source",
                            {"those are `vcs`, `directory`, `archive`, and `sdist` with `wheels`"});
    }
    if (vcs != nullptr) {
        take_git(entry, pylock_location(*vcs));
        entry.commit = required(*vcs, "commit-id").as_text();
        if (const std::string type = to_lower(required(*vcs, "type").as_text()); type != "git") {
            entry.kind = LockEntry::Kind::unusable;
            entry.objection = "it is in a `" + type + "` repository, and lockstep reads only git";
        }
    } else if (directory != nullptr) {
        entry.kind = LockEntry::Kind::folder;
        entry.location = required(*directory, "path").as_text();
        const TomlValue* editable = directory->find("editable");
        entry.editable = editable != nullptr && editable->as_boolean();
    } else if (archive != nullptr) {
        entry.kind = LockEntry::Kind::archive;
        entry.files = {pylock_file(*archive)};
        entry.location = entry.files[0].url;
    }
    for (const TomlValue* source : {vcs, directory, archive}) {
        entry.subdirectory += source == nullptr ? "" : text_at(*source, "subdirectory");
    }
}

LockEntry pylock_entry(const TomlValue& package) {
    LockEntry entry{.name = project_name(required(package, "name")),
                    .version = version_at(package, "version"),
                    .line = package.begin.line,
                    .marker = marker_in(member(package, "marker")),
                    .requires_python = python_range_at(package, "requires-python")};
    take_pylock_source(entry, package);
    if (entry.version.empty() && !entry.files.empty()) {
        const auto version = pypi::file_version(entry.files[0].name, entry.name);
        entry.version = version ? version->str() : "";
    }
    for (const TomlValue& dependency : items_at(package, "dependencies")) {
        if (const TomlValue* name = dependency.find("name")) {
            entry.requirements.push_back(project_name(*name));
        }
    }
    return entry;
}

} // namespace

void read_pylock(const TomlValue& root, ForeignLock& lock) {
    const TomlValue& version = required(root, "lock-version");
    if (split(version.as_text(), '.')[0] != "1") {
        throw unknown_version(version, lock, "version 1");
    }
    if (version.text != "1.0" && version.text != "1") {
        lock.remarks.push_back({"what version " + version.text + " adds to 1.0 is not read", "",
                                version.place(), Diagnostic::Severity::note});
    }
    lock.requires_python = python_range_at(root, "requires-python");
    lock.supported = markers_at(root, "environments");
    for (const TomlValue& name : items_at(root, "extras")) {
        lock.parts.push_back({"", project_name(name), false});
    }
    for (const TomlValue& name : items_at(root, "dependency-groups")) {
        lock.parts.push_back({"", project_name(name), true});
    }
    for (const TomlValue& name : items_at(root, "default-groups")) {
        // PDM lists the group that it makes up for the project's own dependencies as any other.
        const Part part{"", project_name(name), true};
        const bool is_main = !contains(lock.parts, part) || part.name == "default";
        (is_main ? lock.main_groups : lock.default_groups).push_back(part.name);
        add_once(lock.parts, part);
    }
    lock.entries = transformed(items_at(root, "packages"), pylock_entry);
}

} // namespace lockstep::interop::locks
