#include "project/manifest/requests.hpp"

#include "base/document/toml_editor.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "lockfiles/manifest/request_edits.hpp"
#include "lockfiles/spec/groups.hpp"
#include "packages/pypi/name.hpp"
#include "project/lock/naming.hpp"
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
    TomlEditor editor(bytes, file, ManifestFile::at(file).root_table);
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
                fmt::format("`{}` is editable; for a copy, {} under `{}`", request.name,
                            manifest.shared.manifest.is_pyproject() ? "write `editable = false`"
                                                                    : "delete `editable`",
                            manifest.shared.manifest.heading("build." + request.name)));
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

std::string edited_part(const Project& project, const std::string& target,
                        const std::string& group) {
    return (group.empty() ? "" : "the group `" + group + "` of ") +
           (target.empty() ? project.manifest_file().name : "target `" + target + "`");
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

} // namespace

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

std::vector<std::string> with_secrets_named(Session& session, const std::string& manifest,
                                            std::vector<std::string> requests) {
    SecretNamer namer(manifest, session.variables);
    for (std::string& request : requests) {
        request = namer.in_addresses(request);
    }
    adopt_secrets(namer.named(), session);
    return requests;
}

std::string RequestOptions::edited_group() const try {
    const std::string name = group.empty() ? "" : parse_group_name(group);
    if (dev && !name.empty() && name != dev_group) {
        throw Error(ErrorCode::usage, "`--dev` and `--group` name two groups", {},
                    "edit one group with each command");
    }
    return dev ? dev_group : name;
} catch (const Error& failure) {
    throw failure.with_code(ErrorCode::usage);
}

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
    const std::string group = options.edited_group();
    std::vector<std::string> requests = with_secrets_named(session, before, options.requests);
    for (std::string& request : requests) {
        request =
            options.conda ? request : written_request(request, options.editable, project, session);
    }
    std::string after =
        add_requests(before, project.shown_manifest(), target, options.list(), requests, group);
    for (const std::string& request : requests) {
        after = options.editable ? with_editable(after, project.shown_manifest(), request) : after;
    }
    const std::string what =
        quoted_in_words(requests) + " to " + edited_part(project, target, group);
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
    const std::string group = options.edited_group();
    const std::string after = remove_requests(
        before, project.shown_manifest(), target,
        options.conda ? std::optional(Ecosystem::conda) : std::nullopt, options.requests, group);
    const std::string what =
        quoted_in_words(options.requests) + " from " + edited_part(project, target, group);
    return commit_and_sync(change, after, {"Removed", "remove", what}, options);
}

} // namespace lockstep
