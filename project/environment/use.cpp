#include "project/environment/use.hpp"

#include "base/lists.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "install/build/checkouts.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "lockfiles/spec/groups.hpp"
#include "project/environment/on_node.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

std::optional<Environment> open_folder(const Prefix& prefix, const fs::path& folder,
                                       const Session& session) {
    const auto record = read_generation_record(folder);
    auto target =
        record && seems_intact(folder, *record) ? read_installed_target(folder) : std::nullopt;
    if (!target) {
        return std::nullopt;
    }
    return Environment{std::move(*target),     prefix.path(),
                       record->path,           project_dir_of(prefix, session),
                       prefix.aside_options(), record->options.single_file};
}

std::optional<Environment> open_marked(const Prefix& prefix,
                                       const std::optional<std::string>& generation,
                                       const Session& session) {
    return generation && mark_use(prefix, *generation, session.variables)
               ? open_folder(prefix, prefix.folder(*generation), session)
               : std::nullopt;
}

/// The project that keeps the chosen environment up to date, if any does.
std::optional<Project> syncing_project(const EnvironmentChoice& choice, const Session& session) {
    return choice.no_sync ? std::nullopt : session.try_project();
}

/// Without a sync, a command takes the prefix as it is, unless it names groups that are at hand.
Prefix installed_prefix_of_groups(const EnvironmentChoice& choice, const Session& session) {
    const Prefix prefix = installed_prefix(choice, session);
    const Prefix of_groups = prefix.for_groups(choice.groups.options());
    const bool applies =
        syncing_project(choice, session) || (choice.groups.is_asked() && !choice.sets_groups &&
                                             of_groups.aside_options() && of_groups.current());
    return applies ? of_groups : prefix;
}

/// The target with all its groups, or with the installed ones where no lock can be read.
TargetSpec spec_with_all_groups(const TargetSpec& installed, const Session& session) try {
    const auto project = session.try_project();
    const auto lock = project ? project->read_one_section(installed.name) : std::nullopt;
    const LockedTarget* whole = lock ? lock->find(installed.name) : nullptr;
    return whole != nullptr ? whole->spec : installed;
} catch (const Error&) {
    return installed;
}

/// Without a sync, what is installed must have the groups that were asked for, and none that was
/// asked to be left out.
void require_asked_groups(const Environment& environment, const EnvironmentChoice& choice,
                          const Session& session) {
    if (!choice.groups.is_asked()) {
        return;
    }
    const TargetSpec& installed = environment.target.spec;
    TargetSpec spec = spec_with_all_groups(installed, session);
    spec.groups.insert(installed.groups.begin(), installed.groups.end());
    const std::vector<std::string> chosen = chosen_groups(spec, choice.groups);
    GroupChoice without_defaults = choice.groups;
    without_defaults.with_defaults = false;
    const std::vector<std::string> named = chosen_groups(spec, without_defaults);
    for (const auto& [name, group] : spec.groups) {
        const bool is_there = installed.groups.contains(name);
        const bool is_left_out =
            !contains(chosen, name) &&
            (contains(spec.default_groups, name) || (name == dev_group && choice.groups.no_dev));
        if (is_there ? is_left_out : contains(named, name)) {
            throw Error(ErrorCode::conflict,
                        fmt::format("the installed environment {} the group `{}`",
                                    is_there ? "has" : "lacks", name),
                        {"this command does not sync"},
                        session.try_project()
                            ? fmt::format("run `{}` first", command_for_same_environment(
                                                                "sync " + choice.groups.options(),
                                                                choice.prefix, session))
                            : "drop the option; a pack's groups are chosen when it is made");
        }
    }
}

/// For what syncing_project has just given.
EnvironmentChoice in_project(EnvironmentChoice choice, const Project& project) {
    choice.trust = choice.trust.or_frozen_without_manifest(project);
    choice.trust.is_just_found = true;
    return choice;
}

/// A job's later steps neither sync nor fail because the project has changed since its first.
std::optional<Environment> continued_job(const EnvironmentChoice& choice, const Session& session) {
    const Variables& variables = session.variables;
    if (batch_job(variables).empty()) {
        return std::nullopt;
    }
    const Prefix prefix = installed_prefix_of_groups(choice, session);
    const auto project = syncing_project(choice, session);
    const auto first = project || choice.groups.is_asked()
                           ? job_generation(prefix, variables)
                           : job_generation_at_path(prefix, variables);
    auto environment = open_marked(prefix, first, session);
    if (!environment) {
        return std::nullopt;
    }
    if (!project) {
        require_asked_groups(*environment, choice, session);
    }
    const bool is_current = environment->folder == prefix.folder(prefix.current().value_or(""));
    if (is_current && (!project || is_synced(*project, in_project(choice, *project), session))) {
        // The usual way also mends an environment that has lost files.
        return std::nullopt;
    }
    session.reporter.note("this job keeps the environment that it used first, although the "
                          "project has changed; `lockstep sync` in the job moves it on");
    return environment;
}

std::string program_as_typed(const Variables& variables) {
    std::error_code absent;
    if (fs::equivalent(find_program("lockstep", variables).value_or(""), program_path(), absent)) {
        return "lockstep";
    }
    const std::string path = shown_path(program_path());
    return shell_quote(path.find('/') == std::string::npos ? "./" + path : path);
}

/// Whether `run` in this project would leave the environment as it is.
bool project_agrees(const Project& project, const LockedTarget& target,
                    const Session& session) try {
    const auto trust =
        LockTrust{.locked = true, .waits = false}.or_frozen_without_manifest(project);
    const auto is_from_folder = [&target](const LockedPackage* package) {
        return package->kind() == PackageKind::path || has_checkout(target, *package);
    };
    return std::ranges::none_of(with_build_packages(target.packages), is_from_folder) &&
           section_digest(
               choose_locked_target(project, target.spec.name, trust, session, GroupChoice())
                   .target) == section_digest(target);
} catch (const Error&) {
    return false;
}

} // namespace

Environment open_environment(const Prefix& prefix, const Session& session) {
    // An image holds its environment as a folder, which nothing replaces.
    std::error_code absent;
    auto environment = fs::is_directory(fs::symlink_status(prefix.path(), absent))
                           ? open_folder(prefix, prefix.path(), session)
                           : std::nullopt;
    // Two quick syncs may remove the generation that is being read.
    for (std::optional<std::string> tried, current;
         !environment && (current = prefix.current()) != tried; tried = current) {
        environment =
            current ? open_folder(prefix, prefix.folder(*current), session) : std::nullopt;
    }
    if (!environment) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is no usable environment at `{}`", prefix.path().string()),
                    {}, "install it with `lockstep sync`");
    }
    return std::move(*environment);
}

Environment open_used_generation(const Prefix& prefix, const std::string& generation,
                                 const Session& session) {
    if (auto environment = open_marked(prefix, generation, session)) {
        return std::move(*environment);
    }
    throw Error(
        ErrorCode::not_found,
        fmt::format("there is no usable environment at `{}`", prefix.folder(generation).string()),
        {}, "install it with `lockstep sync`");
}

Environment installed_environment(const EnvironmentChoice& choice, const Session& session) {
    return open_environment(installed_prefix_of_groups(choice, session), session);
}

Environment ready_environment(const EnvironmentChoice& choice, const Session& session) {
    if (const auto project = syncing_project(choice, session)) {
        return ensure_environment(*project, in_project(choice, *project), session).environment;
    }
    Environment environment = installed_environment(choice, session);
    require_asked_groups(environment, choice, session);
    return environment;
}

Environment use_environment(const EnvironmentChoice& choice, const Session& session) {
    if (auto environment = continued_job(choice, session)) {
        return std::move(*environment);
    }
    const Variables& variables = session.variables;
    while (true) {
        Environment environment = ready_environment(choice, session);
        const Prefix prefix = environment.own_prefix();
        const auto generation = prefix.generation_of(environment.folder.filename().string());
        if (!generation || !fs::is_symlink(prefix.path())) {
            return environment;
        }
        if (!mark_use(prefix, *generation, variables)) {
            continue;
        }
        const auto first = job_generation(prefix, variables, *generation);
        auto jobs = first != generation ? open_marked(prefix, first, session) : std::nullopt;
        return jobs ? std::move(*jobs) : environment;
    }
}

VariableChanges activate(const Environment& environment, const Session& session) {
    VariableChanges changes =
        activation_changes({environment.target, environment.folder, environment.project_dir},
                           session.variables, session.reporter);
    stamp_variables(environment.target.spec, environment.prefix, changes);
    if (const auto& origin = environment.copy_of) {
        // Its scripts are on every node, and the copy may not be.
        changes["PATH"] = (origin->generation / "bin:").string() + changes["PATH"].value_or("");
        changes.merge(copy_variables(origin->generation, origin->stage_folder, session.variables));
    }
    // The start-up hook reads it, to give kernels and jobs the generation of the same groups.
    constexpr const char* aside_variable = "LOCKSTEP_ASIDE";
    if (environment.aside) {
        changes[aside_variable] = environment.own_prefix().aside_name();
    } else if (session.variables.contains(aside_variable)) {
        changes[aside_variable] = std::nullopt;
    }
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

std::string how_to_run(const Environment& environment, const EnvironmentChoice& choice,
                       const Session& session) {
    const auto project = session.try_project();
    const bool would_resync = project && !project_agrees(*project, environment.target, session);
    std::string command = program_as_typed(session.variables) + " run";
    if (would_resync || !choice.prefix.empty()) {
        command += " --prefix " + shell_quote(shown_path(environment.prefix));
        command += project ? " --no-sync" : "";
    } else if (!session.named_targets.empty()) {
        command += " --target " + shell_quote(environment.target.spec.name);
    }
    return command + (environment.target.python ? " python" : " COMMAND");
}

} // namespace lockstep
