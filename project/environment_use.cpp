#include "project/environment_use.hpp"

#include "base/text.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "project/sync_target.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::optional<Environment> open_folder(const Prefix& prefix, const fs::path& folder) {
    const auto record = read_generation_record(folder);
    auto target =
        record && seems_intact(folder, *record) ? read_installed_target(folder) : std::nullopt;
    if (!target) {
        return std::nullopt;
    }
    return Environment{std::move(*target), prefix.path(), record->path, project_dir_of(prefix)};
}

std::optional<Environment> open_marked(const Prefix& prefix,
                                       const std::optional<std::string>& generation,
                                       const Variables& variables) {
    return generation && mark_use(prefix, *generation, variables)
               ? open_folder(prefix, prefix.folder(*generation))
               : std::nullopt;
}

} // namespace

Environment open_environment(const Prefix& prefix) {
    // An image holds its environment as a folder, which nothing replaces.
    std::error_code absent;
    auto environment = fs::is_directory(fs::symlink_status(prefix.path(), absent))
                           ? open_folder(prefix, prefix.path())
                           : std::nullopt;
    // Two quick syncs may remove the generation that is being read.
    for (std::optional<std::string> tried, current;
         !environment && (current = prefix.current()) != tried; tried = current) {
        environment = current ? open_folder(prefix, prefix.folder(*current)) : std::nullopt;
    }
    if (!environment) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is no usable environment at `{}`", prefix.path().string()),
                    {}, "install it with `lockstep sync`");
    }
    return std::move(*environment);
}

std::optional<Environment> job_environment(const Prefix& prefix, const Variables& variables) {
    return open_marked(prefix, job_generation(prefix, variables), variables);
}

Environment use_environment(const std::function<Environment()>& open, const Variables& variables) {
    while (true) {
        Environment environment = open();
        const Prefix prefix(environment.prefix);
        const auto generation = prefix.generation_of(environment.folder.filename().string());
        if (!generation || !fs::is_symlink(prefix.path())) {
            return environment;
        }
        if (!mark_use(prefix, *generation, variables)) {
            continue;
        }
        const auto first = job_generation(prefix, variables, *generation);
        auto jobs = first != generation ? open_marked(prefix, first, variables) : std::nullopt;
        return jobs ? std::move(*jobs) : environment;
    }
}

VariableChanges activate(const Environment& environment, const Session& session) {
    VariableChanges changes =
        activation_changes({environment.target, environment.folder, environment.project_dir},
                           session.variables, session.reporter);
    stamp_variables(environment.target.spec, environment.prefix, changes);
    return changes;
}

VariableChanges activate_shell(const Environment& environment, const Session& session) {
    VariableChanges changes = activate(environment, session);
    for (auto& [name, value] : changes) {
        if (value) {
            value = replace_all(*value, environment.folder.string(), environment.prefix.string());
        }
    }
    return changes;
}

} // namespace lockstep
