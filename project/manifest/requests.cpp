#include "project/manifest/requests.hpp"

#include "base/document/toml_editor.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/naming.hpp"
#include "project/manifest/importing.hpp"
#include "project/manifest/machines.hpp"
#include "resolver/interface/source_reader.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace lockstep {
namespace {

bool is_bare_location(const std::string& typed) {
    const std::string head = typed.substr(0, typed.find_first_of(" @;[<>="));
    return head.starts_with('.') || head.starts_with('$') || head.starts_with("file:") ||
           head.find('/') != std::string::npos || kind_by_text(head) != PackageKind::path;
}

void check_git_spelling(const std::string& typed) {
    const bool is_scp = typed.starts_with("git@") && typed.find(':') != std::string::npos;
    const bool lacks_prefix = is_url(typed) && !typed.starts_with("git+") &&
                              (typed.starts_with("git://") || typed.ends_with(".git") ||
                               typed.find(".git@") != std::string::npos);
    if (is_scp || lacks_prefix) {
        const std::string url = is_scp ? "ssh://" + replace_all(typed, ":", "/") : typed;
        throw Error(ErrorCode::usage, "a git address starts with `git+`", {},
                    fmt::format("write `git+{}`", without_secrets(url)));
    }
}

/// A path inside the project, or one that was typed as relative, travels with the manifest.
std::string from_manifest(const std::string& location, const Project& project) {
    if (is_url(location) || location.starts_with('~') || location.starts_with('$')) {
        return location;
    }
    const std::size_t fragment = std::min(location.find("#subdirectory="), location.size());
    const fs::path path = fs::absolute(location.substr(0, fragment)).lexically_normal();
    std::string text = interop::location_from(project.directory(), path);
    if (location.starts_with('/') && (text == ".." || text.starts_with("../"))) {
        text = path.string();
    }
    const bool needs_escapes = text.find_first_of(" #;?") != std::string::npos;
    return (needs_escapes ? file_reference(text) : text) + location.substr(fragment);
}

/// Takes pip's `#egg=NAME` out of the address, and gives the name.
std::string take_egg(std::string& location) {
    const std::size_t start = std::min(location.find("#egg="), location.find("&egg="));
    if (start == std::string::npos) {
        return "";
    }
    const std::size_t end = std::min(location.find('&', start + 1), location.size());
    std::string name = location.substr(start + 5, end - start - 5);
    location.erase(end == location.size() ? start : start + 1, end - start);
    return name;
}

/// The key under which the `build` table at `path` has the project, or "".
std::string build_key(const TomlEditor& editor, const TomlPath& path, const std::string& project) {
    const TomlValue* builds = editor.find(path);
    for (std::size_t i = 0; builds != nullptr && i < builds->items.size(); ++i) {
        if (const TomlValue& entry = builds->items[i];
            entry.is_table() && pypi::normalize_name(entry.key) == project) {
            return entry.key;
        }
    }
    return "";
}

std::string found_name(const std::string& location, const Session& session,
                       const Project& project) try {
    return project_name_at(location, project, project.read_manifest(), session);
} catch (const Error& error) {
    const std::string shown = without_secrets(location);
    const Error failure = error.within(fmt::format("cannot tell which project `{}` is", shown));
    const bool needed_code = error.code() == ErrorCode::process ||
                             error.code() == ErrorCode::no_solution ||
                             error.code() == ErrorCode::unsupported;
    throw needed_code
        ? failure.with_further_hint(fmt::format("to name it yourself, write \"NAME @ {}\"", shown))
        : failure;
}

/// Throws Error for a `requirements.txt` or a lone version among packages: an index may well have a
/// stranger's package of that name.
void reject_mistaken_requests(const std::vector<std::string>& requests) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
        const std::string& typed = requests[i];
        if (i > 0 && typed.find('.') != typed.npos &&
            typed.find_first_not_of("0123456789.") == typed.npos && is_digit(typed.front())) {
            throw Error(ErrorCode::usage, fmt::format("`{}` is a version, not a package", typed),
                        {}, fmt::format("write `{}=={}`", without_secrets(requests[i - 1]), typed));
        }
        const fs::path path = typed;
        const std::string name = to_lower(path.filename().string());
        // `ruamel.yaml` is a package, so an ending alone tells only of a file that is there.
        if (any_glob_matches("requirements*.txt environment.y*ml pyproject.toml", name) ||
            (any_glob_matches("*.txt *.in *.yml *.yaml *.toml *.lock", name) &&
             leads_to_file(path))) {
            const std::string shown = without_secrets(typed);
            throw Error(
                ErrorCode::usage, fmt::format("`{}` is a file, not a package", shown), {},
                fmt::format("to add what it lists, run `lockstep import {}`", shell_quote(shown)));
        }
    }
}

/// A request as the manifest writes it. A bare path or URL gets the name of the project that it
/// holds, and a path that starts at the current folder comes to start at the manifest.
std::string written_request(const std::string& typed, bool editable, const Project& project,
                            const Session& session) {
    check_git_spelling(typed);
    if (!is_bare_location(typed) && !(editable && leads_to_folder(typed))) {
        if (typed.find('@') == std::string::npos) {
            return typed;
        }
        pypi::Requirement request = pypi::Requirement::parse(trim(typed));
        const std::string given = request.url;
        request.url = given.empty() ? "" : from_manifest(given, project);
        return request.url == given ? typed : request.str();
    }
    std::string location = typed;
    std::string extras;
    if (const auto open = location.rfind('[');
        location.ends_with(']') && open != location.npos && !path_exists(location)) {
        extras = location.substr(open);
        location.resize(open);
    }
    std::string name = take_egg(location);
    location = from_manifest(location, project);
    if (name.empty()) {
        name = found_name(location, session, project);
    }
    return fmt::format("{}{} @ {}", name, extras, location);
}

bool can_be_editable(const std::string& url) {
    return kind_by_text(url) == PackageKind::path || kind_by_text(url) == PackageKind::git;
}

/// The manifest's bytes with `editable = true` for the request's project. Throws Error unless the
/// request names a local folder or a git repository.
std::string with_editable(std::string_view bytes, const std::string& file,
                          const std::string& request) {
    const auto parsed = pypi::Requirement::parse(trim(request));
    if (parsed.url.empty() || !can_be_editable(parsed.url)) {
        throw Error(
            ErrorCode::usage,
            fmt::format(
                "only a local folder can be editable, or a git repository, and `{}` is neither",
                without_secrets(request)),
            {}, "clone or unpack it, and give the folder, as in `lockstep add -e ./folder`");
    }
    TomlEditor editor(bytes, file);
    const std::string shared = build_key(editor, {"build"}, parsed.name);
    std::vector<TomlPath> tables{{"build", shared.empty() ? parsed.name : shared}};
    // A target's own `[build.NAME]` replaces the shared one.
    if (const TomlValue* targets = editor.find({"targets"})) {
        for (const TomlValue& target : targets->items) {
            const std::string own =
                build_key(editor, {"targets", target.key, "build"}, parsed.name);
            if (!own.empty()) {
                tables.push_back({"targets", target.key, "build", own});
            }
        }
    }
    TomlValue members;
    members.add("editable", TomlValue::of_boolean(true));
    for (const TomlPath& table : tables) {
        editor.set_members(table, members);
    }
    return editor.bytes();
}

/// Says what `add FOLDER` leads to where a user of pip would expect otherwise.
void note_how_folders_install(const Session& session, const Manifest& manifest,
                              const std::vector<std::string>& requests) {
    for (const std::string& text : requests) {
        if (text.find('@') == std::string::npos) {
            continue;
        }
        const auto request = pypi::Requirement::parse(trim(text));
        if (manifest.shared.build_of(request.name).editable && can_be_editable(request.url)) {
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
    const HostProbe host(session.variables);
    const TargetFacts facts = portable_facts(host.facts());
    reject_lost_gpu(host, facts, session.named_target(), "--target");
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
    const Project project = session.project();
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
    const Project project = session.project();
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
    if (answer == "n" || answer == "no") {
        return chosen;
    }
    for (const std::string_view word : split_words(answer)) {
        const auto number = parse_unsigned(word).value_or(0);
        if (number == 0 || number > files.size()) {
            return std::nullopt;
        }
        chosen.push_back(files[number - 1]);
    }
    return chosen;
}

InitOutcome init_project(const InitOptions& options, const ImportQuestion& ask, Session& session) {
    const Project project(session.start_folder());
    const std::string& name = project.manifest_file().name;
    const ManifestChange change(project, session);
    if (fs::exists(fs::symlink_status(project.manifest_path()))) {
        throw Error(ErrorCode::conflict, "this folder already has a " + name, {},
                    "add packages to it with `lockstep add`, or this machine with "
                    "`lockstep probe --add NAME`");
    }
    reject_mistaken_requests(options.requests);
    const InitOptions wanted = with_python_apart(options);
    InitOutcome outcome;
    for (const std::string& file : importable_files(project.directory())) {
        outcome.importable.push_back(shown_path(project.directory() / file));
    }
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
