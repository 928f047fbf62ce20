#include "project/lock/locking.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/blocking_groups.hpp"
#include "project/lock/build_needs.hpp"
#include "project/lock/changed_files.hpp"
#include "project/lock/conflicted_lock.hpp"
#include "project/lock/cut_off.hpp"
#include "project/lock/folder_metadata.hpp"
#include "project/lock/pip_sources.hpp"
#include "project/lock/solving.hpp"
#include "project/lock/strict_targets.hpp"
#include "project/turn.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// `--upgrade` drops every preference, so it is also the way out of a damaged lock.
FoundLock read_previous(const Project& project, const LockOptions& options,
                        const Session& session) {
    try {
        return find_lock(project, session.variables);
    } catch (const Error& error) {
        if (!options.upgrade || !options.target.empty() ||
            error.code() != ErrorCode::invalid_input) {
            throw;
        }
        session.reporter.warning(fmt::format("replacing the lock: {}", error.what()), "");
        return {};
    }
}

/// The lock cannot be merged before the manifest is, and the user should not try it by hand.
Manifest manifest_to_lock(const Project& project) try {
    return project.read_manifest();
} catch (const Error& error) {
    if (!shows_conflict(project)) {
        throw;
    }
    throw error.with_further_hint("then run `lockstep lock`, which merges lockstep.lock for you");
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

void warn_of_imported_pins(const LockedTarget& target, bool upgrades_all,
                           const ResolveRequest& asked, Reporter& reporter) {
    std::vector<std::string> held;
    for (const LockedPackage& package : target.packages) {
        const SolvePolicy& policy = target.spec.policy;
        const bool pinned =
            (package.project() != nullptr && policy.pypi_pins.contains(*package.project())) ||
            (package.is_conda() && policy.conda_pins.contains(package.name));
        if (pinned && (upgrades_all || holds_any(package, asked.upgrade))) {
            held.push_back(package.name);
        }
    }
    if (!held.empty()) {
        const ManifestFile& manifest = target.spec.manifest;
        reporter.warning(
            fmt::format("in target `{}`, imported pins keep {} from moving", target.spec.name,
                        held.size() > 3 ? count_of(held.size(), "package")
                                        : list_in_words(each_in_backticks(held))),
            fmt::format("to let a package move, delete its line under `{}` or `{}` in {}",
                        manifest.heading("pypi-pins"), manifest.heading("conda-pins"),
                        manifest.name));
    }
}

/// One run of `plan_lock`.
class LockPlanner {
public:
    LockPlanner(const Project& project, Manifest manifest, const LockOptions& options,
                FoundLock found, const Session& session)
        : project_(project), manifest_(std::move(manifest)), options_(options), session_(session),
          only_(target_named(manifest_, options.target)), asked_(upgrades_of(options)) {
        if (found.sides) {
            merge_.emplace(std::move(*found.sides), manifest_);
        }
        earlier_ = merge_ ? merge_->both_sides() : found.lock.value_or(Lock());
        start_ = merge_ ? merge_->start() : earlier_;
        outcome_.previous = merge_ ? merge_->ours() : std::move(found.lock);
        for (TargetSpec& spec : manifest_.targets) {
            const bool is_renewed = is_upgraded(spec);
            spec = with_cut_off(std::move(spec), is_renewed ? nullptr : &earlier_);
        }
        for (TargetSpec& spec : manifest_.targets) {
            share_cut_off(spec.policy, manifest_.targets);
        }
        for (LockedTarget& section : start_.targets) {
            share_cut_off(section.spec.policy, manifest_.targets);
        }
    }

    LockOutcome plan() {
        const bool replaces_all = options_.upgrade && only_.empty();
        if (merge_ && !replaces_all) {
            merge_->check_decided(asked_);
        }
        const std::string span = span_left_alone();
        try {
            solve(requests());
        } catch (const Error& failure) {
            if (failure.code() != ErrorCode::no_solution || span.empty() || asked_.moves.empty()) {
                throw;
            }
            throw failure.with_further_hint(span);
        }
        reject_unlisted_changes();
        reject_changed_files(outcome_.lock, earlier_, options_, project_, session_);
        for (const LockedTarget& target : outcome_.lock.targets) {
            reject_changed_libm(target, earlier_.find(target.spec.name), asked_);
        }
        check_upgrades();
        warn_of_idle_settings(manifest_.targets, session_.reporter);
        if (!span.empty() && asked_.upgrade.size() > asked_.moves.size()) {
            session_.reporter.note(span);
        }
        check_pip_sources(outcome_, earlier_, project_, manifest_, session_);
        if (merge_) {
            outcome_.merge = merge_->report(outcome_.lock, asked_);
            for (MergeLoss& loss : outcome_.merge->losses) {
                std::erase_if(loss.targets,
                              [&](const auto& name) { return is_upgraded(*manifest_.find(name)); });
            }
            std::erase_if(outcome_.merge->losses, [](auto& loss) { return loss.targets.empty(); });
        }
        outcome_.changed = merge_ || !outcome_.previous ||
                           render_lock(*outcome_.previous) != render_lock(outcome_.lock);
        return std::move(outcome_);
    }

private:
    bool is_selected(const TargetSpec& spec) const { return only_.empty() || only_ == spec.name; }
    bool is_upgraded(const TargetSpec& spec) const { return options_.upgrade && is_selected(spec); }

    bool needs_solve(const TargetSpec& spec, const LockedTarget* locked) const {
        if (merge_ && !merge_->is_whole(spec.name)) {
            return true;
        }
        return is_selected(spec) &&
               (locked == nullptr || options_.upgrade || (options_.align && spec.policy.align) ||
                holds_any(locked->packages, asked_.upgrade) || upgrades_libm(asked_, *locked) ||
                !spec_changes(locked->spec, spec).empty() ||
                (!only_.empty() && can_compute_own_metadata(*locked, session_)) ||
                !folder_changes(project_, *locked, session_).empty());
    }

    /// Copies the other sections into the outcome.
    std::vector<ResolveRequest> requests() {
        std::vector<ResolveRequest> requests;
        for (const TargetSpec& spec : manifest_.targets) {
            const LockedTarget* locked = start_.find(spec.name);
            if (needs_solve(spec, locked)) {
                reject_literal_secrets(manifest_, spec.name);
                ResolveRequest request = is_selected(spec) ? asked_ : ResolveRequest();
                request.spec = spec;
                request.previous = is_upgraded(spec) ? nullptr : locked;
                request.shared = &manifest_.shared;
                if (merge_) {
                    request.unsettled_builds = merge_->unsettled_builds(spec);
                }
                requests.push_back(std::move(request));
                outcome_.solved.push_back(spec.name);
            } else if (locked != nullptr) {
                if (const auto kept = secret_in_lock(*locked, "committing the lock")) {
                    session_.reporter.warning(kept->what(), kept->hint());
                }
                warn_of_missing_libm(*locked, session_.reporter);
                outcome_.lock.targets.push_back(*locked);
            }
        }
        return requests;
    }

    void solve(std::vector<ResolveRequest> requests) {
        auto& targets = outcome_.lock.targets;
        SolvedTargets solved =
            solve_targets(std::move(requests), targets, manifest_, align_mode(options_), project_,
                          options_.python, merge_ ? &*merge_ : nullptr, session_);
        outcome_.alignment = std::move(solved.alignment);
        for (Solution& solution : solved.solutions) {
            LockedTarget& target = solution.target;
            for (Diagnostic& diagnostic : solution.diagnostics) {
                diagnostic.message.insert(
                    0, manifest_.targets.size() == 1 ? "" : target.spec.name + ": ");
                session_.reporter.report(diagnostic);
            }
            warn_of_imported_pins(target, options_.upgrade, asked_, session_.reporter);
            reject_secrets_of_packages(target);
            targets.push_back(std::move(target));
        }
        std::sort(targets.begin(), targets.end(),
                  [](const auto& a, const auto& b) { return a.spec.name < b.spec.name; });
    }

    /// A side's change that the source does not list must not give way to the other side's file.
    void reject_unlisted_changes() const try {
        if (merge_) {
            reject_changed_files(outcome_.lock, start_, options_, project_, session_);
        }
    } catch (const Error& failure) {
        if (failure.code() != ErrorCode::hash_mismatch || (session_.refresh && !session_.offline)) {
            throw;
        }
        throw failure.with_hint("the cache may be older than the other side of the merge; first "
                                "run `lockstep lock`, where there is a network");
    }

    void check_upgrades() const {
        for (const std::string& name : asked_.upgrade) {
            const bool is_move = std::ranges::count(asked_.moves, name, &VersionRequest::name) > 0;
            const bool is_for_one = is_move && !only_.empty();
            if (std::ranges::none_of(outcome_.lock.targets, [&](const LockedTarget& each) {
                    return (!is_for_one || is_selected(each.spec)) &&
                           (holds_any(each.packages, {name}) || (each.libm && name == libm_name));
                })) {
                throw Error(ErrorCode::usage, fmt::format("cannot upgrade `{}`", name),
                            {fmt::format("{} holds no such package",
                                         is_for_one ? "target `" + only_ + "`" : "the lock")},
                            "`lockstep list` shows what it holds");
            }
        }
    }

    /// Says that a span keeps the time that the lock has for it; "" if none does.
    std::string span_left_alone() const {
        const TargetSpec* spanned = first_where(manifest_.targets, [&](const TargetSpec& spec) {
            return is_selected(spec) && !spec.policy.exclude_newer_span.empty();
        });
        return spanned != nullptr && !options_.upgrade && outcome_.previous
                   ? span_stays(spanned->policy)
                   : "";
    }

    const Project& project_;
    Manifest manifest_; ///< with a time for each span
    const LockOptions& options_;
    const Session& session_;
    std::string only_;
    ResolveRequest asked_;
    std::optional<LockMerge> merge_;
    Lock earlier_; ///< every section that was locked, on either side of a merge
    Lock start_;   ///< the section that each target starts from
    LockOutcome outcome_;
};

LockOutcome plan_from(FoundLock found, const Project& project, const Manifest& manifest,
                      const LockOptions& options, const Session& session) {
    session.fetcher(); // A faulty configuration is an error even where every section is fresh.
    return LockPlanner(project, manifest, options, std::move(found), session).plan();
}

} // namespace

ResolveRequest upgrades_of(const LockOptions& options) {
    ResolveRequest asked;
    for (const std::string& text : options.upgrade_packages) {
        VersionRequest request = VersionRequest::parse(text);
        asked.upgrade.push_back(request.name);
        if (request.has_versions()) {
            asked.moves.push_back(std::move(request));
        }
    }
    return asked;
}

LockOutcome plan_lock(const Project& project, const Manifest& manifest, const LockOptions& options,
                      const Session& session) {
    return plan_from(read_previous(project, options, session), project, manifest, options, session);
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
        write_file_atomically(project.lock_path(),
                              render_lock(outcome.lock, project.manifest_file()),
                              Durability::durable);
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
    const Project project = session.project();
    const ProjectTurn turn(project, session.dry_run, session.reporter);
    const Manifest manifest = manifest_to_lock(project);
    options.target = session.target();
    FoundLock found = read_previous(project, options, session);
    // The other side of a merge may hold files that are newer than this machine's cache.
    session.refresh =
        session.refresh || options.upgrade || !options.upgrade_packages.empty() || found.sides;
    LockOutcome outcome;
    try {
        outcome = plan_from(std::move(found), project, manifest, options, session);
    } catch (const Error& failure) {
        if (!upgrades_of(options).moves.empty()) {
            throw; // Removing a group's package is no way to have a version.
        }
        throw with_blamed_groups(failure, project, manifest, options, session);
    }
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
    if (awaits_merge(project, outcome.lock, session.variables)) {
        throw Error(ErrorCode::stale_lock, "lockstep.lock has only one side of a merge", {},
                    "run `lockstep lock`, which keeps the changes of both sides");
    }
    if (auto reasons = staleness(project, manifest, outcome.lock, session.target(), session);
        !reasons.empty()) {
        throw Error(ErrorCode::stale_lock,
                    "lockstep.lock does not match " + project.manifest_file().name,
                    std::move(reasons), "update it with `lockstep lock`");
    }
    return outcome;
}

} // namespace lockstep
