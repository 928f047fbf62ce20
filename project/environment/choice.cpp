#include "project/environment/choice.hpp"

#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "install/environment/generation.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/blocking_groups.hpp"
#include "project/lock/locking.hpp"
#include "project/turn.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

TargetChoice choose_in(const Manifest& manifest, const std::string& requested,
                       const Variables& variables) {
    return choose_target(specs_of(manifest), requested, HostProbe(variables));
}

ChosenTarget chosen_part(TargetChoice choice, LockedTarget section, const GroupsOrAll& groups) {
    if (!groups) {
        return {std::move(choice), std::move(section)};
    }
    const bool is_default = chosen_groups(section.spec, *groups) == section.spec.default_groups;
    return {std::move(choice), with_groups(std::move(section), *groups), is_default};
}

std::vector<std::string> linux_targets(const Project& project, bool frozen, Reporter& reporter) {
    const Lock lock = frozen ? project.read_lock() : Lock{};
    const Manifest manifest = frozen ? Manifest{} : project.read_manifest();
    std::vector<std::string> names;
    for (const TargetSpec* spec : frozen ? specs_of(lock) : specs_of(manifest)) {
        if (is_linux(spec->facts.platform)) {
            names.push_back(spec->name);
        } else {
            reporter.note(fmt::format("leaving out target `{}`: lockstep installs only on Linux",
                                      spec->name));
        }
    }
    if (names.empty()) {
        throw Error(ErrorCode::unsupported, "no target is for Linux", {},
                    "add one with `lockstep probe --add NAME` on a Linux machine");
    }
    return names;
}

Lock first_lock(const Project& project, const Manifest& manifest, const Session& session,
                const std::string& python) {
    const LockOptions options{.python = python};
    LockOutcome outcome;
    try {
        outcome = plan_lock(project, manifest, options, session);
    } catch (const Error& failure) {
        throw with_blamed_groups(failure, project, manifest, options, session);
    }
    save_lock(project, outcome, session);
    session.on_lock(outcome);
    return std::move(outcome.lock);
}

/// The environment in the nearest `.lockstep` at or above `start`, as an install from a pack leaves
/// it.
std::optional<Prefix> prefix_from_pack(const fs::path& start, const std::string& target,
                                       const Variables& variables) {
    for (fs::path folder = fs::absolute(start);; folder = folder.parent_path()) {
        const fs::path environments = environments_folder(Project(folder));
        Lock installed;
        for (const std::string& name : names_in(environments)) {
            std::error_code unreadable;
            auto section = fs::is_symlink(environments / name, unreadable)
                               ? read_installed_target(environments / name)
                               : std::nullopt;
            if (section && section->spec.name == name) {
                installed.targets.push_back(std::move(*section));
            }
        }
        // The only one was chosen when it was installed, even if it suits other machines better.
        if (installed.targets.size() == 1 && target.empty()) {
            return Prefix::containing(environments / installed.targets[0].spec.name);
        }
        if (!installed.targets.empty()) {
            return Prefix::containing(environments /
                                      choose_in_lock(installed, target, variables).choice.name);
        }
        if (!folder.has_relative_path()) {
            return std::nullopt;
        }
    }
}

} // namespace

ChosenTarget choose_in_lock(const Lock& lock, const std::string& requested,
                            const Variables& variables, const GroupsOrAll& groups) {
    const TargetChoice choice = choose_target(specs_of(lock), requested, HostProbe(variables));
    return chosen_part(choice, *lock.find(choice.name), groups);
}

ChosenTarget choose_locked_target(const Project& project, const std::string& requested,
                                  LockTrust trust, const Session& session,
                                  const GroupsOrAll& groups, const std::string& python,
                                  const std::function<void(const std::string&)>& on_choice) {
    if (trust.frozen) {
        return choose_in_lock(project.read_lock(), requested, session.variables, groups);
    }
    Manifest manifest = trust.is_just_found ? project.manifest_as_found() : project.read_manifest();
    TargetChoice chosen = choose_in(manifest, requested, session.variables);
    if (groups) {
        chosen_groups(*manifest.find(chosen.name), *groups); // refuses before a lock is made
    }
    if (on_choice) {
        on_choice(chosen.name);
    }
    const auto from = [&](LockedTarget section) {
        ChosenTarget part = chosen_part(chosen, std::move(section), groups);
        part.placement = manifest.placements.at(chosen.name);
        return part;
    };
    std::optional<Lock> lock = project.read_one_section(chosen.name);
    if (lock && staleness(project, manifest, *lock, chosen.name, session).empty()) {
        return from(std::move(lock->targets.front()));
    }
    // Another command may be between writing the manifest and the lock. And of a job array that
    // starts without a lock, one member solves and the others read its result.
    const ProjectTurn turn(project, session.dry_run || !trust.waits, session.reporter);
    manifest = project.read_manifest();
    chosen = choose_in(manifest, requested, session.variables);
    lock = project.read_one_section(chosen.name);
    if (!lock) {
        lock = trust.locked ? project.read_lock() : first_lock(project, manifest, session, python);
    }
    if (const auto reasons = staleness(project, manifest, *lock, chosen.name, session);
        !reasons.empty()) {
        throw Error(ErrorCode::stale_lock, "the lock does not match the manifest", reasons,
                    "update it with `lockstep lock`, or use it as it is with `--frozen`");
    }
    return from(*lock->find(chosen.name));
}

std::vector<LockedTarget> choose_locked_targets(const Project& project,
                                                std::vector<std::string> names, LockTrust trust,
                                                const Session& session, const GroupsOrAll& groups) {
    if (names.empty()) {
        names = linux_targets(project, trust.frozen, session.reporter);
    }
    std::vector<LockedTarget> sections;
    for (const std::string& name : std::set(names.begin(), names.end())) {
        sections.push_back(choose_locked_target(project, name, trust, session, groups).target);
        if (const Platform platform = sections.back().spec.facts.platform; !is_linux(platform)) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("target `{}` is for {}", name, to_string(platform)),
                        {"lockstep installs only on Linux"},
                        "`lockstep export` writes its packages for other tools");
        }
    }
    return sections;
}

std::string choose_target_name(const Project& project, LockTrust trust, const Session& session) {
    return trust.or_frozen_without_manifest(project).frozen
               ? choose_in_lock(project.read_lock(), session.target(), session.variables)
                     .choice.name
               : choose_in(project.read_manifest(), session.target(), session.variables).name;
}

void check_can_start(TargetSpec spec, const Variables& variables) {
    // A missing accelerator is no obstacle, and asking for it can take a second.
    spec.facts = {.platform = spec.facts.platform,
                  .glibc = spec.facts.glibc,
                  .macos = spec.facts.macos,
                  .cpu = spec.facts.cpu};
    check_installable(spec, HostProbe(variables));
}

Prefix chosen_prefix(const Project& project, const EnvironmentChoice& choice,
                     const Session& session) {
    return prefix_for(
        project, choice.prefix,
        choice.prefix.empty() ? choose_target_name(project, choice.trust, session) : "", session);
}

Prefix installed_prefix(const EnvironmentChoice& choice, const Session& session) {
    if (!choice.prefix.empty()) {
        return Prefix::containing(choice.prefix);
    }
    const auto from_pack =
        session.try_project()
            ? std::nullopt
            : prefix_from_pack(session.start_folder(), session.target(), session.variables);
    return from_pack ? *from_pack : chosen_prefix(session.project(), choice, session);
}

std::string command_for_same_environment(std::string command, const fs::path& prefix,
                                         const Session& session) {
    command += prefix.empty() ? "" : " --prefix " + shell_quote(prefix.string());
    command +=
        session.named_targets.empty() ? "" : " --target " + shell_quote(session.named_target());
    return "lockstep " + command;
}

} // namespace lockstep
