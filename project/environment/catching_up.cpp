#include "project/environment/catching_up.hpp"

#include "install/environment/generation.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// Frozen, since a look at the manifest might wait for the turn that the command holds.
constexpr LockTrust saved_lock{.frozen = true};

/// The target that is installed here, if any is.
std::optional<LockedTarget> installed_target(const Project& project, const Session& session) try {
    LockedTarget section =
        choose_locked_target(project, session.target(), saved_lock, session).target;
    for (const Prefix& prefix : {prefix_for(project, {}, section.spec.name, session),
                                 prefix_in_project(project, section.spec.name)}) {
        if (prefix.current() || prefix.is_copy()) {
            return section;
        }
    }
    return std::nullopt;
} catch (const Error&) {
    // No target fits this machine, or the path is not lockstep's.
    return std::nullopt;
}

/// The groups of a prefix, but for those that have gone from the manifest.
GroupChoice remaining_groups(const Prefix& prefix, const TargetSpec& spec) {
    GroupChoice groups = GroupChoice::of_options(prefix.group_options());
    std::erase_if(groups.named, [&](const auto& name) { return !spec.groups.contains(name); });
    return groups;
}

/// Whether a program is using any generation that has the groups of this one's current generation.
/// A server stays in the one that it started with, however often its kernels have moved on.
bool is_in_use(const Prefix& aside, const Session& session) {
    const auto groups_in = [](const fs::path& tree) {
        const auto section = read_installed_target(tree);
        return section ? std::optional(section->spec.default_groups) : std::nullopt;
    };
    const auto groups = groups_in(aside.current_tree());
    Uses uses(aside, session.variables);
    return std::ranges::any_of(aside.generations(), [&](const std::string& generation) {
        return groups_in(aside.folder(generation)) == groups && !uses.vacancy(generation);
    });
}

std::optional<SyncOutcome> catch_up(const Project& project, const EnvironmentChoice& choice,
                                    const Session& session) {
    const std::string options = choice.groups.options();
    const std::string command =
        command_for_same_environment(options.empty() ? "sync" : "sync " + options, {}, session);
    try {
        if (sync_builds_others_source(project, choice, session)) {
            session.reporter.note(fmt::format(
                "the environment is as it was, since a package must be built from source; `{}` "
                "builds and installs it",
                command));
            return std::nullopt;
        }
        SyncOutcome outcome = ensure_environment(project, choice, session);
        move_job_on(outcome.environment.own_prefix(), session.variables);
        return outcome;
    } catch (const Error& failure) {
        throw failure
            .within(project.manifest_file().name +
                    " and lockstep.lock are saved, but the environment is as it was")
            .with_further_hint(fmt::format("`{}` tries again", command));
    }
}

} // namespace

std::optional<SyncOutcome> catch_up_with_lock(const Project& project, const Session& session) {
    const auto section = session.dry_run ? std::nullopt : installed_target(project, session);
    if (!section) {
        return std::nullopt;
    }
    const TargetSpec& spec = section->spec;
    const Prefix prefix = prefix_for(project, {}, spec.name, session);
    auto outcome = catch_up(
        project,
        {.trust = saved_lock, .groups = remaining_groups(prefix, spec), .sets_groups = true},
        session);
    // A Jupyter server that `run` started with other groups gives its kernels these.
    for (const Prefix& aside : outcome ? prefix.asides() : std::vector<Prefix>()) {
        if (is_in_use(aside, session)) {
            catch_up(project, {.trust = saved_lock, .groups = remaining_groups(aside, spec)},
                     session);
        }
    }
    return outcome;
}

} // namespace lockstep
