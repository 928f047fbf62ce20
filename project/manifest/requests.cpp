#include "project/manifest/requests.hpp"

#include "base/text.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "platforms/probe/host.hpp"
#include "project/manifest/importing.hpp"
#include "project/manifest/typed_requests.hpp"
#include "resolver/interface/source_reader.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace lockstep {
namespace {

/// Says what `add FOLDER` leads to where a user of pip would expect otherwise.
void note_how_folders_install(const Session& session, const Manifest& manifest,
                              const std::vector<std::string>& requests) {
    for (const std::string& text : requests) {
        if (text.find('@') == std::string::npos) {
            continue;
        }
        const auto request = pypi::Requirement::parse(trim(text));
        if (manifest.shared.build_of(request.name).editable &&
            kind_by_text(request.url) == PackageKind::path) {
            session.reporter.note(
                fmt::format("`{0}` is editable; for a copy, delete `editable` under `[build.{0}]`",
                            request.name));
        } else if (request.url == ".") {
            session.reporter.note(fmt::format(
                "`{}` is installed as a copy, and built again whenever a file of this folder "
                "changes; `lockstep add -e .` uses its files in place",
                request.name));
        }
    }
}

void note_ended_pins(const Session& session, const Manifest& before, const Manifest& after) {
    std::set<std::string> ended;
    for (std::size_t i = 0; i < before.targets.size(); ++i) {
        for (const auto pins : {&SolvePolicy::pypi_pins, &SolvePolicy::conda_pins}) {
            for (const auto& [name, pin] : before.targets[i].policy.*pins) {
                if (!(after.targets.at(i).policy.*pins).contains(name)) {
                    ended.insert(fmt::format("`{}` at {}", name, pin.version));
                }
            }
        }
    }
    for (const std::string& pin : ended) {
        session.reporter.note("the request ends the pin of " + pin);
    }
}

/// `requests` with a name in place of each secret, which is adopted. `manifest` is its text.
std::vector<std::string> with_secrets_named(Session& session, const std::string& manifest,
                                            std::vector<std::string> requests) {
    SecretNamer namer(manifest, session.variables);
    for (std::string& request : requests) {
        request = namer.in_addresses(request);
    }
    adopt_secrets(namer.named(), session);
    return requests;
}

Ecosystem chosen_list(const RequestOptions& options) {
    return options.conda ? Ecosystem::conda : Ecosystem::pypi;
}

std::string edited_part(const Project& project, const std::string& target) {
    return target.empty() ? project.manifest_file().name : "target `" + target + "`";
}

ChangeOutcome commit_and_sync(const ManifestChange& change, const std::string& after,
                              const ManifestChange::Wording& wording,
                              const RequestOptions& options) {
    ChangeOutcome outcome = change.commit(after, wording, !options.no_lock);
    if (!options.no_lock && !options.no_sync) {
        outcome.sync = change.sync();
    }
    return outcome;
}

/// conda's users ask for Python among the packages, as in `python=3.11`.
InitOptions with_python_apart(const InitOptions& typed) {
    InitOptions options = typed;
    options.requests.clear();
    for (const std::string& request : typed.requests) {
        if (request.starts_with("python") && request.find_first_of("=<>~ ") == 6) {
            options.python = request.substr(request.starts_with("python==") ? 8 : 6);
        } else if (request != "python" && request != "python3") {
            options.requests.push_back(request);
        }
    }
    options.python = typed.python.empty() ? options.python : typed.python;
    return options;
}

/// A first manifest, which holds what `files` ask for, if there are any.
ImportedManifest first_manifest(const Project& project, const InitOptions& options,
                                const std::vector<std::string>& files, Session& session) {
    if (!files.empty()) {
        return import_files(project, std::nullopt,
                            {.files = files, .python = options.python, .lock = !options.no_lock},
                            session);
    }
    const TargetFacts facts = portable_facts(HostProbe(session.variables).facts());
    const std::string target = first_target_name(session, facts);
    return {.bytes = starter_manifest(options.python.empty() ? default_python : options.python,
                                      target, facts),
            .summary = fmt::format("this machine as target `{}`", target)};
}

} // namespace

ChangeOutcome add_packages(const RequestOptions& options, Session& session) {
    reject_mistaken_requests(options.requests);
    if (std::ranges::count(options.requests, "@") > 0) {
        throw Error(
            ErrorCode::usage, "`@` stands alone among the packages", {},
            "put quotes around the whole request, as in `lockstep add \"NAME @ ./folder\"`");
    }
    const Project project = Project::find();
    const ManifestChange change(project, session);
    const std::string& before = change.existing();
    const std::string target = edited_target(project, session);
    std::vector<std::string> requests = with_secrets_named(session, before, options.requests);
    for (std::string& request : requests) {
        request =
            options.conda ? request : written_request(request, options.editable, project, session);
    }
    std::string after =
        add_requests(before, project.shown_manifest(), target, chosen_list(options), requests);
    for (const std::string& request : requests) {
        after = options.editable ? with_editable(after, project.shown_manifest(), request) : after;
    }
    const std::string what = quoted_in_words(requests) + " to " + edited_part(project, target);
    ChangeOutcome outcome = commit_and_sync(change, after, {"Added", "add", what}, options);
    const Manifest manifest = project.manifest_of(after);
    note_ended_pins(session, project.manifest_of(before), manifest);
    if (!options.editable && !options.conda) {
        note_how_folders_install(session, manifest, requests);
    }
    return outcome;
}

ChangeOutcome remove_packages(const RequestOptions& options, const Session& session) {
    const Project project = Project::find();
    const ManifestChange change(project, session);
    const std::string& before = change.existing();
    const std::string target = edited_target(project, session);
    const std::string after = remove_requests(
        before, project.shown_manifest(), target,
        options.conda ? std::optional(Ecosystem::conda) : std::nullopt, options.requests);
    const std::string what =
        quoted_in_words(options.requests) + " from " + edited_part(project, target);
    return commit_and_sync(change, after, {"Removed", "remove", what}, options);
}

std::optional<std::vector<std::string>> files_meant(const std::string& answer,
                                                    const std::vector<std::string>& files) {
    if (answer.empty() || answer == "y" || answer == "yes") {
        return {{files.front()}};
    }
    std::vector<std::string> chosen;
    for (const std::string_view word : split_words(answer == "n" || answer == "no" ? "" : answer)) {
        const auto number = parse_unsigned(word).value_or(0);
        if (number == 0 || number > files.size()) {
            return std::nullopt;
        }
        chosen.push_back(files[number - 1]);
    }
    return chosen;
}

InitOutcome init_project(const InitOptions& options, const ImportQuestion& ask, Session& session) {
    const Project project(fs::current_path());
    const std::string& name = project.manifest_file().name;
    const ManifestChange change(project, session);
    if (fs::exists(fs::symlink_status(project.manifest_path()))) {
        throw Error(ErrorCode::conflict, "this folder already has a " + name, {},
                    "add packages to it with `lockstep add`, or this machine with "
                    "`lockstep probe --add NAME`");
    }
    reject_mistaken_requests(options.requests);
    const InitOptions wanted = with_python_apart(options);
    InitOutcome outcome{.importable = importable_files(project.directory())};
    std::vector<std::string> files;
    if (const auto chosen = outcome.importable.empty() ? std::nullopt : ask(outcome.importable)) {
        files = *chosen;
        outcome.importable.clear();
    }
    const ImportedManifest first = first_manifest(project, wanted, files, session);
    const std::string after =
        add_requests(first.bytes, project.shown_manifest(), "", chosen_list(options),
                     with_secrets_named(session, first.bytes, wanted.requests));
    outcome.change = change.commit(after, {"Created", "create", name + " with " + first.summary},
                                   !options.no_lock);
    outcome.has_packages = !wanted.requests.empty() || !files.empty();
    return outcome;
}

} // namespace lockstep
