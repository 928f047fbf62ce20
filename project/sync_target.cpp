#include "project/sync_target.hpp"

#include "project/turn.hpp"

#include "platforms/probe/host.hpp"
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

TargetChoice choose_in(const Manifest& manifest, const std::string& requested,
                       const Variables& variables) {
    std::vector<const TargetSpec*> specs;
    specs.reserve(manifest.targets.size());
    for (const TargetSpec& spec : manifest.targets) {
        specs.push_back(&spec);
    }
    return choose_target(specs, requested, HostProbe(variables));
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

Lock first_lock(const Project& project, const Manifest& manifest, bool dry_run,
                const Session& session, const std::string& python) {
    const BuildHost host{session.cache(), session.variables, session.offline, session.no_build,
                         python};
    LockOutcome outcome =
        plan_lock(project, manifest, {.host = host}, session.fetcher(), session.reporter);
    if (!dry_run) {
        save_lock(project, outcome);
    }
    session.on_lock(outcome);
    return std::move(outcome.lock);
}

/// The project's lock with no section but that of `target`. Nothing if there is no lock.
std::optional<Lock> read_one_section(const Project& project, const std::string& target) {
    const auto bytes = read_file_if_present(project.lock_path());
    if (!bytes) {
        return std::nullopt;
    }
    Lock lock;
    const std::string shown = project.lock_path().lexically_proximate(fs::current_path()).string();
    if (auto section = parse_lock_section(*bytes, shown, target)) {
        lock.targets.push_back(std::move(*section));
    }
    return lock;
}

} // namespace

ChosenTarget choose_in_lock(const Lock& lock, const std::string& requested,
                            const Variables& variables) {
    const TargetChoice choice = choose_target(specs_of(lock), requested, HostProbe(variables));
    return {choice, *lock.find(choice.name)};
}

ChosenTarget choose_locked_target(const Project& project, const EnvironmentChoice& choice,
                                  bool dry_run, const Session& session, const std::string& python,
                                  const std::function<void(const std::string&)>& on_choice) {
    if (choice.frozen) {
        return choose_in_lock(project.read_lock(), choice.target, session.variables);
    }
    Manifest manifest = project.read_manifest();
    TargetChoice chosen = choose_in(manifest, choice.target, session.variables);
    if (on_choice) {
        on_choice(chosen.name);
    }
    std::optional<Lock> lock = read_one_section(project, chosen.name);
    if (lock && staleness(project, manifest, *lock, chosen.name, [&]() -> Fetcher& {
                    return session.fetcher();
                }).empty()) {
        return {chosen, *lock->find(chosen.name)};
    }
    // Another command may be between writing the manifest and the lock. And of a job array that
    // starts without a lock, one member solves and the others read its result.
    const ProjectTurn turn(project, dry_run, session.reporter);
    manifest = project.read_manifest();
    chosen = choose_in(manifest, choice.target, session.variables);
    lock = read_one_section(project, chosen.name);
    if (!lock) {
        lock = choice.locked ? project.read_lock()
                             : first_lock(project, manifest, dry_run, session, python);
    }
    if (const auto reasons = staleness(project, manifest, *lock, chosen.name,
                                       [&]() -> Fetcher& { return session.fetcher(); });
        !reasons.empty()) {
        throw Error(ErrorCode::stale_lock, "the lock does not match the manifest", reasons,
                    "update it with `lockstep lock`, or use it as it is with `--frozen`");
    }
    return {chosen, *lock->find(chosen.name)};
}

std::vector<LockedTarget> choose_locked_targets(const Project& project,
                                                std::vector<std::string> names,
                                                EnvironmentChoice choice, bool dry_run,
                                                const Session& session) {
    if (names.empty()) {
        names = linux_targets(project, choice.frozen, session.reporter);
    }
    std::vector<LockedTarget> sections;
    for (const std::string& name : std::set(names.begin(), names.end())) {
        choice.target = name;
        sections.push_back(choose_locked_target(project, choice, dry_run, session).target);
        if (const Platform platform = sections.back().spec.facts.platform; !is_linux(platform)) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("target `{}` is for {}", name, to_string(platform)),
                        {"lockstep installs only on Linux"},
                        "`lockstep export` writes its packages for other tools");
        }
    }
    return sections;
}

std::string choose_target_name(const Project& project, const EnvironmentChoice& choice,
                               const Variables& variables) {
    return choice.frozen || !fs::exists(project.manifest_path())
               ? choose_in_lock(project.read_lock(), choice.target, variables).choice.name
               : choose_in(project.read_manifest(), choice.target, variables).name;
}

fs::path environments_folder(const Project& project) {
    return project.directory() / ".lockstep";
}

Prefix prefix_for(const Project& project, const EnvironmentChoice& choice,
                  const std::string& target) {
    return choice.prefix.empty() ? Prefix(environments_folder(project) / target)
                                 : Prefix::containing(choice.prefix);
}

fs::path project_dir_of(const Prefix& prefix) {
    for (const fs::path& start : {prefix.path().parent_path(), fs::current_path()}) {
        if (const auto project = Project::try_find(start)) {
            return project->directory();
        }
    }
    return fs::current_path();
}

} // namespace lockstep
