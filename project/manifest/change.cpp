#include "project/manifest/change.hpp"

#include "project/environment/catching_up.hpp"
#include "project/lock/folder_metadata.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

bool asks_for_own_folder(const Manifest& manifest) {
    return std::ranges::any_of(manifest.targets, [](const TargetSpec& spec) {
        return std::ranges::count(spec.requests.pypi, ".", &pypi::Requirement::url) > 0;
    });
}

} // namespace

ManifestChange::ManifestChange(const Project& project, const Session& session)
    : project_(project), session_(session), turn_(project, session.dry_run, session.reporter),
      before_(read_file_if_present(project.manifest_path())) {}

const std::string& ManifestChange::existing() const {
    if (!before_) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is no {} in `{}`", project_.manifest_file().name,
                                project_.directory().string()),
                    {}, "start a project with `lockstep init`");
    }
    return *before_;
}

void ManifestChange::expect_unchanged(const std::optional<std::string>& bytes) const {
    if (read_file_if_present(project_.manifest_path()) != bytes) {
        throw Error(ErrorCode::conflict,
                    project_.manifest_file().name + " changed while this command ran", {},
                    bytes == before_ ? "nothing was written; run the command again"
                                     : "the lock was not written; run `lockstep lock`");
    }
}

/// What an editor has saved meanwhile stays.
void ManifestChange::take_back(const std::string& after, fs::file_time_type time) const {
    const fs::path path = project_.manifest_path();
    if (read_file_if_present(path) != after) {
        return;
    }
    if (before_) {
        write_file_atomically(path, *before_, Durability::durable);
        std::error_code unsupported;
        fs::last_write_time(path, time, unsupported);
    } else {
        remove_tree(path);
    }
}

void ManifestChange::save(const std::string& after) const {
    if (session_.dry_run) {
        return;
    }
    expect_unchanged(before_);
    if (after != before_) {
        write_file_atomically(project_.manifest_path(), after, Durability::durable);
    }
}

LockOutcome ManifestChange::solve(const Manifest& manifest) const try {
    return plan_lock(project_, manifest, {}, session_);
} catch (const Error& failure) {
    const std::string& name = project_.manifest_file().name;
    throw failure.with_further_hint(
        before_ ? name + " was left as it was; `--no-lock` changes it all the same"
                : fmt::format("nothing was written; `--no-lock` writes {} for you to edit", name));
}

ChangeOutcome ManifestChange::commit(const std::string& after, const Wording& wording,
                                     bool locks) const {
    const Manifest manifest = project_.manifest_of(after);
    ChangeOutcome outcome{.manifest = project_.manifest_path(), .changed = after != before_};
    // The project as a package is read from its folder, by lockstep and by its build backend.
    const bool saves_first = locks && !session_.dry_run && asks_for_own_folder(manifest) &&
                             edit_changes_own_project(before_.value_or(""), after);
    if (locks && !saves_first) {
        outcome.lock = solve(manifest);
    }
    std::error_code absent;
    const fs::file_time_type time = fs::last_write_time(outcome.manifest, absent);
    save(after);
    try {
        if (saves_first) {
            outcome.lock = solve(manifest);
            expect_unchanged(after);
        }
        if (outcome.lock) {
            save_lock(project_, *outcome.lock, session_);
        }
    } catch (...) {
        take_back(after, time);
        throw;
    }
    const std::string verb = session_.dry_run ? "Would " + wording.would_do : wording.done;
    session_.on_step(outcome.changed ? verb + " " + wording.what
                                     : fmt::format("Kept {}, which {}",
                                                   project_.manifest_file().name, wording.kept));
    if (outcome.lock) {
        session_.on_lock(*outcome.lock);
    }
    return outcome;
}

// This runs within the turn, or of two commands the one with the older lock might install last.
std::optional<SyncOutcome> ManifestChange::sync() const {
    return catch_up_with_lock(project_, session_);
}

std::string edited_target(const Project& project, const Session& session) {
    const std::string name = session.named_target();
    return name.empty() ? "" : target_named(project.read_manifest(), name);
}

void adopt_secrets(const std::vector<SecretNamer::Named>& secrets, Session& session) {
    for (const SecretNamer::Named& secret : secrets) {
        const std::string message = fmt::format("the manifest gets `${{{}}}` in place of {}",
                                                secret.name, secret.description);
        if (variable(session.variables, secret.name) == secret.value) {
            session.reporter.note(message + "; keep that variable set");
        } else {
            session.reporter.warning(
                message,
                fmt::format("set it wherever you use this project: `export {}=...`", secret.name));
            session.variables[secret.name] = secret.value;
            session.on_secret();
        }
    }
}

} // namespace lockstep
