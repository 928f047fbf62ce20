#include "project/project.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/pyproject.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// A path as the user would type it from where they are.
std::string shown(const fs::path& path) {
    return path.lexically_proximate(fs::current_path()).string();
}

/// The bytes of a folder's pyproject.toml, if that is a manifest.
std::optional<std::string> pyproject_manifest_in(const fs::path& folder) {
    const fs::path path = folder / ManifestFile::pyproject().name;
    try {
        auto bytes = leads_to_file(path) ? std::optional(read_file(path)) : std::nullopt;
        return bytes && has_lockstep_table(*bytes) ? std::move(bytes) : std::nullopt;
    } catch (const Error&) {
        return {}; // Another user's file, in a folder above the project, may be unreadable.
    }
}

void reject_two_manifests(const Project& project) {
    const fs::path other = project.directory() / ManifestFile().name;
    if (project.manifest_file().is_pyproject() && path_exists(other)) {
        throw Error(
            ErrorCode::invalid_input, "the project has two manifests",
            {fmt::format("`{}` has a `[tool.lockstep]` table, and `{}` is beside it",
                         project.shown_manifest(), shown(other))},
            fmt::format("keep one: delete `{}`, or every `[tool.lockstep]` table", shown(other)));
    }
}

} // namespace

Project::Project(fs::path directory)
    : directory_(std::move(directory)), found_pyproject_(pyproject_manifest_in(directory_)) {
    if (found_pyproject_) {
        manifest_file_ = ManifestFile::pyproject();
    }
}

std::optional<Project> Project::try_find(const fs::path& start) {
    for (fs::path folder = fs::absolute(start);; folder = folder.parent_path()) {
        Project project(folder);
        if (path_exists(project.manifest_path()) || path_exists(project.lock_path())) {
            reject_two_manifests(project);
            return project;
        }
        if (!folder.has_relative_path()) {
            return std::nullopt;
        }
    }
}

std::string Project::shown_manifest() const {
    return shown(manifest_path());
}

Manifest Project::manifest_of(std::string_view bytes) const {
    return parse_manifest(bytes, shown_manifest());
}

Manifest Project::read_manifest() const {
    const auto bytes = read_file_if_present(manifest_path());
    if (!bytes) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is a lock but no `{}`", shown_manifest()), {},
                    "copy the manifest here too, or install from the lock alone with `lockstep "
                    "sync --frozen`");
    }
    return manifest_of(*bytes);
}

Manifest Project::manifest_as_found() const {
    return found_pyproject_ ? manifest_of(*found_pyproject_) : read_manifest();
}

std::optional<Lock> Project::read_lock_if_present() const {
    const auto bytes = read_file_if_present(lock_path());
    if (!bytes) {
        return std::nullopt;
    }
    Lock lock = parse_lock(*bytes, shown(lock_path()));
    for (LockedTarget& section : lock.targets) {
        section.spec.manifest = manifest_file_;
    }
    return lock;
}

std::optional<Lock> Project::read_one_section(const std::string& target) const {
    const auto bytes = read_file_if_present(lock_path());
    if (!bytes) {
        return std::nullopt;
    }
    Lock lock;
    if (auto section = parse_lock_section(*bytes, shown(lock_path()), target)) {
        section->spec.manifest = manifest_file_;
        lock.targets.push_back(std::move(*section));
    }
    return lock;
}

Lock Project::read_lock() const {
    if (auto lock = read_lock_if_present()) {
        return std::move(*lock);
    }
    throw Error(ErrorCode::stale_lock, fmt::format("there is no `{}` yet", shown(lock_path())), {},
                "make it with `lockstep lock`");
}

std::string target_named(const Manifest& manifest, const std::string& name) {
    return name.empty() ? "" : choose_target(specs_of(manifest), name, HostProbe({})).name;
}

std::string shown_path(const fs::path& path) {
    const fs::path relative = path.lexically_relative(fs::current_path());
    return (relative.empty() || *relative.begin() == ".." ? path : relative).string();
}

std::string quoted_in_words(const std::vector<std::string>& words) {
    return list_in_words(each_in_backticks(transformed(words, without_secrets)));
}

std::string targets_in_words(const std::vector<std::string>& names) {
    return fmt::format("target{} {}", names.size() == 1 ? "" : "s", quoted_in_words(names));
}

} // namespace lockstep
