#include "project/environment/catching_up.hpp"

#include "install/environment/edits.hpp"
#include "install/environment/uses.hpp"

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

std::string sync_command_for(const EnvironmentChoice& choice, const Session& session) {
    const std::string options = choice.groups.options();
    return command_for_same_environment(options.empty() ? "sync" : "sync " + options, choice.prefix,
                                        session);
}

std::optional<SyncOutcome> catch_up(const Project& project, const EnvironmentChoice& choice,
                                    const Session& session) {
    if (sync_builds_others_source(project, choice, session)) {
        session.reporter.note(fmt::format(
            "the environment{} is as it was, since a package must be built from source; `{}` "
            "builds and installs it",
            choice.sets_groups ? "" : " of other groups", sync_command_for(choice, session)));
        return std::nullopt;
    }
    SyncOutcome outcome = ensure_environment(project, choice, session);
    move_job_on(outcome.environment.own_prefix(), session.variables);
    return outcome;
}

/// Tells why a change of the lock may have left the environment as it was.
void note_absent_groups(const TargetSpec& whole, const TargetSpec& installed, Reporter& reporter) {
    std::vector<std::string> absent;
    for (const auto& [name, group] : whole.groups) {
        if (!installed.groups.contains(name)) {
            absent.push_back(name);
        }
    }
    if (!absent.empty()) {
        reporter.note(fmt::format(
            "the environment is without {}; `sync` and `run` take one with `--group NAME`",
            groups_in_words(absent)));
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
    const EnvironmentChoice choice{
        .trust = saved_lock,
        .groups = remaining_groups(
            prefix.current() ? prefix : prefix_in_project(project, spec.name), spec),
        .sets_groups = true};
    std::optional<SyncOutcome> outcome;
    try {
        outcome = catch_up(project, choice, session);
    } catch (const Error& failure) {
        throw failure
            .within(project.manifest_file().name +
                    " and lockstep.lock are saved, but the environment is as it was")
            .with_further_hint(fmt::format("`{}` tries again", sync_command_for(choice, session)));
    }
    if (outcome) {
        if (outcome->install.action == InstallOutcome::Action::none) {
            note_absent_groups(spec, outcome->environment.target.spec, session.reporter);
        }
        catch_up_other_groups(project, {}, spec.name, session);
    }
    return outcome;
}

void catch_up_other_groups(const Project& project, const fs::path& given, const std::string& target,
                           const Session& session) {
    const Prefix prefix = prefix_for(project, given, target, session);
    const std::vector<Prefix> asides = prefix.asides();
    // `run` would switch the prefix itself while it has edits.
    if (asides.empty() || !edited_packages(prefix.path()).empty()) {
        return;
    }
    const TargetSpec spec = choose_locked_target(project, target, saved_lock, session).target.spec;
    Uses uses(prefix, session.variables);
    for (const Prefix& aside : asides) {
        const EnvironmentChoice choice{
            .prefix = given, .trust = saved_lock, .groups = remaining_groups(aside, spec)};
        const bool is_jobs = job_generation(aside, session.variables).has_value();
        if (!is_jobs && (is_synced(project, choice, session) || !uses.serves_programs(aside))) {
            continue;
        }
        try {
            catch_up(project, choice, session);
        } catch (const Error& failure) {
            session.reporter.warning(
                fmt::format(
                    "programs that `run` started with other groups keep the old packages: {}",
                    failure.what()),
                fmt::format("`{}` tries again", sync_command_for(choice, session)));
        }
    }
}

} // namespace lockstep
