#include "project/project.hpp"

#include "base/error.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// A path as the user would type it from where they are.
std::string shown(const fs::path& path) {
    return path.lexically_proximate(fs::current_path()).string();
}

} // namespace

std::optional<Project> Project::try_find(const fs::path& start) {
    for (fs::path folder = fs::absolute(start);; folder = folder.parent_path()) {
        Project project(folder);
        std::error_code unreadable;
        if (fs::exists(project.manifest_path(), unreadable) ||
            fs::exists(project.lock_path(), unreadable)) {
            return project;
        }
        if (!folder.has_relative_path()) {
            return std::nullopt;
        }
    }
}

Project Project::find(const fs::path& start) {
    if (auto project = try_find(start)) {
        return *project;
    }
    throw Error(ErrorCode::not_found, "there is no `lockstep.toml` in this folder or above it", {},
                "start a project here with `lockstep init torch==2.10.0`, or change to its folder");
}

Manifest Project::read_manifest() const {
    const auto bytes = read_file_if_present(manifest_path());
    if (!bytes) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is a lock but no `{}`", shown(manifest_path())), {},
                    "copy the manifest here too, or install from the lock alone with `lockstep "
                    "sync --frozen`");
    }
    return parse_manifest(*bytes, shown(manifest_path()));
}

std::optional<Lock> Project::read_lock_if_present() const {
    const auto bytes = read_file_if_present(lock_path());
    return bytes ? std::optional(parse_lock(*bytes, shown(lock_path()))) : std::nullopt;
}

Lock Project::read_lock() const {
    if (auto lock = read_lock_if_present()) {
        return std::move(*lock);
    }
    throw Error(ErrorCode::stale_lock, fmt::format("there is no `{}` yet", shown(lock_path())), {},
                "make it with `lockstep lock`");
}

} // namespace lockstep
