#include "cli/manifest_change.hpp"

#include "base/document/toml_value.hpp"
#include "base/interrupt.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cli/build_host.hpp"
#include "cli/environments.hpp"
#include "cli/lock_report.hpp"
#include "lockfiles/target_choice.hpp"

#include "platforms/probe/host.hpp"
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

LockOutcome solve(Invocation& invocation, const Project& project, const Manifest& manifest,
                  bool is_new) {
    try {
        return plan_lock(project, manifest, {build_host(invocation)}, invocation.fetcher(),
                         invocation.console());
    } catch (const Error& failure) {
        const std::string outcome =
            is_new ? "nothing was written; `--no-lock` writes lockstep.toml for you to edit"
                   : "lockstep.toml was left as it was; `--no-lock` changes it all the same";
        throw failure.with_hint(failure.hint().empty() ? outcome : failure.hint() + "\n" + outcome);
    }
}

void save_both(const Project& project, const ManifestChange& change, const LockOutcome& outcome) {
    save_manifest(project, change);
    try {
        save_lock(project, outcome);
    } catch (const Error&) {
        if (change.before) {
            write_file_atomically(project.manifest_path(), *change.before, Durability::durable);
        } else {
            remove_tree(project.manifest_path());
        }
        throw;
    }
}

bool is_installed(const Project& project, const EnvironmentChoice& choice,
                  const Variables& variables) try {
    const Prefix prefix = chosen_prefix(project, choice, variables);
    return prefix.current() || prefix.is_copy();
} catch (const Error&) {
    // No target fits this machine, or the path is not lockstep's.
    return false;
}

/// Gives the summary for `--json`, or null if there was no sync.
Json sync_after_change(Invocation& invocation, const Project& project) {
    // Frozen, since a look at the manifest might wait for the turn that this command holds.
    const EnvironmentChoice choice{.target = invocation.target(), .frozen = true};
    if (invocation.dry_run || invocation.has("--no-sync") ||
        !is_installed(project, choice, invocation.variables)) {
        return {};
    }
    const std::string command = command_for_same_environment(invocation, "sync");
    try {
        if (sync_builds_others_source(project, choice, invocation)) {
            invocation.console().note(fmt::format(
                "the environment is as it was, since a package must be built from source; `{}` "
                "builds and installs it",
                command));
            return {};
        }
        const SyncOutcome outcome = ensure_environment(project, choice, invocation);
        move_job_on(Prefix(outcome.environment.prefix), invocation.variables);
        if (outcome.install.action != InstallOutcome::Action::none) {
            report_sync(invocation, outcome);
        }
        return sync_summary(outcome);
    } catch (const Error& failure) {
        check_interrupt();
        const std::string again = fmt::format("`{}` tries again", command);
        throw failure
            .within("lockstep.toml and lockstep.lock are saved, but the environment is as it was")
            .with_hint(failure.hint().empty() ? again : failure.hint() + "\n" + again);
    }
}

} // namespace

std::string manifest_name(const Project& project) {
    return project.manifest_path().lexically_proximate(fs::current_path()).string();
}

std::string manifest_bytes(const Project& project) {
    if (auto bytes = read_file_if_present(project.manifest_path())) {
        return std::move(*bytes);
    }
    throw Error(ErrorCode::not_found,
                "there is no lockstep.toml in `" + project.directory().string() + "`", {},
                "start a project with `lockstep init`");
}

std::string edited_target(const Invocation& invocation, const Project& project) {
    if (invocation.value("--target").empty()) {
        return "";
    }
    const Manifest manifest = project.read_manifest();
    return choose_target(specs_of(manifest), invocation.target(), HostProbe({})).name;
}

void save_manifest(const Project& project, const ManifestChange& change) {
    if (read_file_if_present(project.manifest_path()) != change.before) {
        throw Error(ErrorCode::conflict, "lockstep.toml changed while this command ran", {},
                    "nothing was written; run the command again");
    }
    if (change.after != change.before) {
        write_file_atomically(project.manifest_path(), change.after, Durability::durable);
    }
}

void lock_and_save(Invocation& invocation, const Project& project, const ManifestChange& change,
                   ProjectTurn& turn) {
    const Manifest manifest = parse_manifest(change.after, manifest_name(project));
    std::optional<LockOutcome> outcome;
    if (!invocation.has("--no-lock")) {
        outcome = solve(invocation, project, manifest, !change.before);
    }
    if (!invocation.dry_run) {
        outcome ? save_both(project, change, *outcome) : save_manifest(project, change);
    }
    Console& console = invocation.console();
    const bool changed = change.after != change.before;
    console.status(!changed             ? "Kept lockstep.toml, which asks for that already"
                   : invocation.dry_run ? "Would " + change.would_do
                                        : change.done);
    if (outcome) {
        report_lock(invocation, *outcome);
    }
    // Within the turn, or of two commands the one with the older lock might install last.
    const Json synced = change.syncs && outcome ? sync_after_change(invocation, project) : Json();
    turn.end();
    if (invocation.json()) {
        Json::Object result{{"manifest", project.manifest_path().string()},
                            {"changed", changed},
                            {"lock", outcome ? lock_summary(*outcome) : Json()}};
        if (change.syncs) {
            result.emplace_back("sync", synced);
        }
        result.insert(result.end(), change.details.begin(), change.details.end());
        console.print_json(result);
    }
}

std::string requests_in_words(const std::vector<std::string>& requests) {
    std::vector<std::string> quoted;
    quoted.reserve(requests.size());
    for (const std::string& request : requests) {
        quoted.push_back("`" + without_secrets(request) + "`");
    }
    return list_in_words(quoted);
}

} // namespace lockstep::cli
