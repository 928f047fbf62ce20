#include "project/lock/locking.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/build_needs.hpp"
#include "project/lock/changed_files.hpp"
#include "project/lock/folder_metadata.hpp"
#include "project/lock/pip_sources.hpp"
#include "project/lock/solving.hpp"
#include "project/turn.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// `--upgrade` drops every preference, so it is also the way out of a damaged lock.
std::optional<Lock> read_previous(const Project& project, const LockOptions& options,
                                  Reporter& reporter) {
    try {
        return project.read_lock_if_present();
    } catch (const Error& error) {
        if (!options.upgrade || !options.target.empty() ||
            error.code() != ErrorCode::invalid_input) {
            throw;
        }
        reporter.warning(fmt::format("replacing the lock: {}", error.what()), "");
        return std::nullopt;
    }
}

AlignMode align_mode(const LockOptions& options) {
    if (options.align && (options.upgrade || !options.upgrade_packages.empty())) {
        throw Error(ErrorCode::usage, "`--align` cannot be combined with an upgrade",
                    {"it moves as few versions as it can, which may undo the upgrade"},
                    "upgrade first, and then run `lockstep lock --align` if differences remain");
    }
    if (options.align) {
        return AlignMode::converge;
    }
    return options.upgrade ? AlignMode::upgrade : AlignMode::follow;
}

void reject_literal_secrets(const Manifest& manifest, const std::string& target) {
    for (const LiteralSecret& secret : manifest.secrets) {
        if (secret.target.empty() || secret.target == target) {
            throw secret.refusal;
        }
    }
}

/// Whether this machine could replace metadata that the section has from another target.
bool can_compute_own_metadata(const LockedTarget& locked, const Session& session) {
    const auto is_borrowed = [](const LockedPackage* package) {
        return package->is_source() && !package->source_build()->metadata_from.empty();
    };
    return !session.no_build &&
           std::ranges::any_of(with_build_packages(locked.packages), is_borrowed) &&
           start_obstacle(locked.spec, HostProbe(session.variables)).empty();
}

void warn_of_imported_pins(const LockedTarget& target, const LockOptions& options,
                           Reporter& reporter) {
    std::vector<std::string> held;
    for (const LockedPackage& package : target.packages) {
        const SolvePolicy& policy = target.spec.policy;
        const bool pinned =
            (package.project() != nullptr && policy.pypi_pins.contains(*package.project())) ||
            (package.is_conda() && policy.conda_pins.contains(package.name));
        if (pinned && (options.upgrade || holds_any(package, options.upgrade_packages))) {
            held.push_back(package.name);
        }
    }
    if (!held.empty()) {
        reporter.warning(
            fmt::format("in target `{}`, imported pins keep {} from moving", target.spec.name,
                        held.size() > 3 ? count_of(held.size(), "package")
                                        : list_in_words(each_in_backticks(held))),
            "to let a package move, delete its line under `[pypi-pins]` or `[conda-pins]` in " +
                target.spec.manifest.name);
    }
}

} // namespace

LockOutcome plan_lock(const Project& project, const Manifest& manifest, const LockOptions& options,
                      const Session& session) {
    session.fetcher(); // A faulty configuration is an error even where every section is fresh.
    Reporter& reporter = session.reporter;
    const std::string only = target_named(manifest, options.target);
    LockOutcome outcome{.previous = read_previous(project, options, reporter)};
    std::vector<ResolveRequest> requests;
    for (const TargetSpec& spec : manifest.targets) {
        const LockedTarget* locked = outcome.previous ? outcome.previous->find(spec.name) : nullptr;
        const bool selected = only.empty() || only == spec.name;
        if (selected &&
            (locked == nullptr || options.upgrade || (options.align && spec.policy.align) ||
             holds_any(locked->packages, options.upgrade_packages) ||
             !spec_changes(locked->spec, spec).empty() ||
             (!only.empty() && can_compute_own_metadata(*locked, session)) ||
             !folder_changes(project, *locked, session).empty())) {
            reject_literal_secrets(manifest, spec.name);
            requests.push_back({.spec = spec,
                                .previous = options.upgrade ? nullptr : locked,
                                .upgrade = options.upgrade_packages,
                                .shared = &manifest.shared});
            outcome.solved.push_back(spec.name);
        } else if (locked != nullptr) {
            if (const auto kept = secret_in_lock(*locked, "committing the lock")) {
                reporter.warning(kept->what(), kept->hint());
            }
            outcome.lock.targets.push_back(*locked);
        }
    }
    auto& targets = outcome.lock.targets;
    SolvedTargets solved = solve_targets(requests, targets, manifest, align_mode(options), project,
                                         options.python, session);
    outcome.alignment = std::move(solved.alignment);
    for (Solution& solution : solved.solutions) {
        LockedTarget& target = solution.target;
        for (Diagnostic& diagnostic : solution.diagnostics) {
            diagnostic.message.insert(0,
                                      manifest.targets.size() == 1 ? "" : target.spec.name + ": ");
            reporter.report(diagnostic);
        }
        warn_of_imported_pins(target, options, reporter);
        reject_secrets_of_packages(target);
        targets.push_back(std::move(target));
    }
    std::sort(targets.begin(), targets.end(),
              [](const auto& a, const auto& b) { return a.spec.name < b.spec.name; });
    reject_changed_files(outcome, options, project, session);
    for (const std::string& name : options.upgrade_packages) {
        if (std::ranges::none_of(
                targets, [&](const auto& target) { return holds_any(target.packages, {name}); })) {
            throw Error(ErrorCode::usage, fmt::format("cannot upgrade `{}`", name),
                        {"the lock holds no such package"}, "`lockstep list` shows what it holds");
        }
    }
    check_pip_sources(outcome, project, manifest, session);
    outcome.changed =
        !outcome.previous || render_lock(*outcome.previous) != render_lock(outcome.lock);
    return outcome;
}

std::vector<std::string> folder_changes(const Project& project, const LockedTarget& locked,
                                        const Session& session) {
    return changed_folders(locked.packages, [&](const std::string& url) {
        return session.fetcher()
            .sources(locked.spec.sources.addresses, project.directory(), locked.spec.manifest)
            .locate(url);
    });
}

void save_lock(const Project& project, const LockOutcome& outcome, const Session& session) {
    if (outcome.changed && !session.dry_run) {
        write_file_atomically(project.lock_path(), render_lock(outcome.lock), Durability::durable);
    }
}

std::vector<std::string> staleness(const Project& project, const Manifest& manifest,
                                   const Lock& lock, const std::string& target,
                                   const Session& session) {
    const std::string only = target_named(manifest, target);
    std::vector<std::string> reasons;
    for (const TargetSpec& spec : manifest.targets) {
        if (!only.empty() && spec.name != only) {
            continue;
        }
        const LockedTarget* locked = lock.find(spec.name);
        if (locked == nullptr) {
            reasons.push_back(fmt::format("target `{}` is not locked", spec.name));
            continue;
        }
        for (const std::string& change : spec_changes(locked->spec, spec)) {
            reasons.push_back(fmt::format("in target `{}`, {}", spec.name, change));
        }
    }
    for (const LockedTarget& locked : lock.targets) {
        if (target.empty() && manifest.find(locked.spec.name) == nullptr) {
            reasons.push_back(
                fmt::format("target `{}` is no longer in the manifest", locked.spec.name));
        }
    }
    for (const LockedTarget& locked : lock.targets) {
        if (only.empty() || locked.spec.name == only) {
            for (const std::string& change : folder_changes(project, locked, session)) {
                reasons.push_back(fmt::format("in target `{}`, {}", locked.spec.name, change));
            }
        }
    }
    return reasons;
}

LockOutcome lock_project(LockOptions options, Session& session) {
    session.refresh = session.refresh || options.upgrade || !options.upgrade_packages.empty();
    const Project project = session.project();
    const ProjectTurn turn(project, session.dry_run, session.reporter);
    const Manifest manifest = project.read_manifest();
    options.target = session.target();
    LockOutcome outcome = plan_lock(project, manifest, options, session);
    save_lock(project, outcome, session);
    return outcome;
}

LockOutcome check_project_lock(const LockOptions& options, const Session& session) {
    const Project project = session.project();
    const Manifest manifest = project.read_manifest();
    if (options.upgrade || !options.upgrade_packages.empty()) {
        throw Error(ErrorCode::usage,
                    "`--check` never asks the sources, so it cannot look for upgrades", {},
                    "see what an upgrade would change with `lockstep lock --upgrade --dry-run`");
    }
    if (options.align) {
        throw Error(ErrorCode::usage, "`--check` never asks the sources, so it cannot align", {},
                    "see what aligning would change with `lockstep lock --align --dry-run`");
    }
    LockOutcome outcome{.lock = project.read_lock()};
    if (auto reasons = staleness(project, manifest, outcome.lock, session.target(), session);
        !reasons.empty()) {
        throw Error(ErrorCode::stale_lock,
                    "lockstep.lock does not match " + project.manifest_file().name,
                    std::move(reasons), "update it with `lockstep lock`");
    }
    return outcome;
}

} // namespace lockstep
