#include "project/environment/places.hpp"

#include "install/environment/removal.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace lockstep {
namespace {

/// In a project's folder under `envs-dir`, the file that holds the project's path.
constexpr const char* project_note = "project.txt";

Prefix local_prefix(const Project& project, const std::string& target) {
    return Prefix(environments_folder(project) / target);
}

/// The `envs-dir` of the last sync. A project that was copied or moved keeps it where it can.
std::optional<fs::path> last_envs_dir(const Project& project, const Prefix& local) {
    const auto elsewhere = local.leads_to();
    if (!elsewhere) {
        return std::nullopt;
    }
    const fs::path own = elsewhere->parent_path();
    const int access = own.filename() == environments_name(project.directory()) ? X_OK : W_OK;
    return ::access(own.parent_path().c_str(), access) == 0 ? std::optional(own.parent_path())
                                                            : std::nullopt;
}

/// Writes in place, since a kill would leave a temporary file for good.
void write_unless_present(const fs::path& file, std::string_view text) {
    if (read_file_if_present(file).value_or("").empty()) {
        make_directories(file.parent_path());
        File(file, O_WRONLY | O_CREAT).write(text);
    }
}

void hide_from_git(const fs::path& folder) {
    write_unless_present(folder / ".gitignore", "*\n");
}

} // namespace

fs::path environments_folder(const Project& project) {
    return project.directory() / ".lockstep";
}

Prefix prefix_for(const Project& project, const fs::path& given, const std::string& target,
                  const Session& session) {
    if (!given.empty()) {
        return Prefix::containing(given);
    }
    const Prefix local = local_prefix(project, target);
    auto envs = session.envs_dir();
    envs = envs ? envs : last_envs_dir(project, local);
    return envs ? Prefix(*envs / environments_name(project.directory()) / target) : local;
}

Prefix prefix_in_project(const Project& project, const std::string& target) {
    const Prefix local = local_prefix(project, target);
    return Prefix(local.leads_to().value_or(local.path()));
}

void prepare_place(const Project& project, const Prefix& prefix) {
    const Prefix local = local_prefix(project, prefix.path().filename());
    local.current(); // refuses a foreign path before anything is made
    hide_from_git(prefix.path().parent_path());
    if (local.path() != prefix.path()) {
        write_unless_present(prefix.path().parent_path() / project_note,
                             project.directory().string());
    }
}

void lead_to_place(const Project& project, const Prefix& prefix, const Session& session) try {
    const Prefix local = local_prefix(project, prefix.path().filename());
    if (local.path() == prefix.path()) {
        return;
    }
    if (local.leads_to() != prefix.path()) {
        hide_from_git(environments_folder(project));
        const FileLock lock = local.lock(session.reporter);
        local.lead_to(prefix);
    }
    if (!local.generations().empty() || local.has_leftovers()) {
        collect_generations(local, Keep::used, session.variables, session.reporter);
    }
} catch (const Error&) {
    // A project that can only be read, such as a course's, still gets its environment.
    if (::access(project.directory().c_str(), W_OK) == 0 &&
        (::access(environments_folder(project).c_str(), W_OK) == 0 || errno == ENOENT)) {
        throw;
    }
}

fs::path project_dir_of(const Prefix& prefix, const Session& session) {
    const fs::path folder = prefix.path().parent_path();
    if (const auto noted = read_file_if_present(folder / project_note);
        noted && folder.filename() == environments_name(*noted)) {
        return *noted;
    }
    const auto project = Project::try_find(folder);
    return (project ? *project : session.project_or_here()).directory();
}

} // namespace lockstep
