#include "project/manifest/typed_requests.hpp"

#include "base/document/toml_editor.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "packages/pypi/name.hpp"
#include "project/lock/naming.hpp"
#include "resolver/interface/source_reader.hpp"

#include <algorithm>
#include <fmt/format.h>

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
    return (needs_escapes
                ? (text.starts_with('/') ? "file://" : "file:") + percent_encode(text, "/")
                : text) +
           location.substr(fragment);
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
        const auto has_pattern = [&name](std::string_view patterns) {
            return std::ranges::any_of(split_words(patterns), [&name](std::string_view pattern) {
                return glob_matches(pattern, name);
            });
        };
        std::error_code absent;
        // `ruamel.yaml` is a package, so an ending alone tells only of a file that is there.
        if (has_pattern("requirements*.txt environment.y*ml pyproject.toml") ||
            (has_pattern("*.txt *.in *.yml *.yaml *.toml *.lock") &&
             fs::is_regular_file(path, absent))) {
            const std::string shown = without_secrets(typed);
            throw Error(
                ErrorCode::usage, fmt::format("`{}` is a file, not a package", shown), {},
                fmt::format("to add what it lists, run `lockstep import {}`", shell_quote(shown)));
        }
    }
}

std::string written_request(const std::string& typed, bool editable, const Project& project,
                            const Session& session) {
    check_git_spelling(typed);
    std::error_code absent;
    if (!is_bare_location(typed) && !(editable && fs::is_directory(typed, absent))) {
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
        location.ends_with(']') && open != location.npos && !fs::exists(location, absent)) {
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

std::string with_editable(std::string_view bytes, const std::string& file,
                          const std::string& request) {
    const auto parsed = pypi::Requirement::parse(trim(request));
    if (parsed.url.empty() || kind_by_text(parsed.url) != PackageKind::path) {
        throw Error(ErrorCode::usage,
                    fmt::format("only a local folder can be editable, and `{}` is none",
                                without_secrets(request)),
                    {},
                    "clone or unpack it, and give the folder, as in `lockstep add -e ./folder`");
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

} // namespace lockstep
