#include "cli/source_requests.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/build_host.hpp"
#include "lockfiles/toml_editor.hpp"
#include "lockfiles/toml_text.hpp"
#include "packages/pypi/name.hpp"
#include "project/source/naming.hpp"
#include "resolver/source_reader.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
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
    std::string text = path.lexically_relative(project.directory()).string();
    const bool is_outside = text == ".." || text.starts_with("../");
    if (is_outside && location.starts_with('/')) {
        text = path.string();
    } else if (!is_outside && text != ".") {
        text.insert(0, "./");
    }
    text.resize(text.size() - (text.size() > 1 && text.ends_with('/') ? 1 : 0));
    const bool needs_escapes = text.find_first_of(" #;?") != std::string::npos;
    return (needs_escapes ? "file:" + percent_encode(text, "/") : text) + location.substr(fragment);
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

void set_editable(TomlEditor& editor, const TomlValue& scope, const std::string& path,
                  const std::string& name) {
    const TomlValue* builds = scope.find("build");
    const TomlValue yes = TomlValue::of_boolean(true);
    for (std::size_t i = 0; builds != nullptr && i < builds->items.size(); ++i) {
        const TomlValue& entry = builds->items[i];
        if (pypi::normalize_name(entry.key) == name && entry.is_table()) {
            if (const TomlValue* flag = entry.find("editable");
                flag == nullptr || !(*flag == yes)) {
                throw entry.error(
                    fmt::format("add `editable = true` to `[{}.{}]`", path, toml_key(entry.key)));
            }
            return;
        }
    }
    if (&scope != &editor.document()) {
        return;
    }
    if (builds != nullptr && editor.is_inline(*builds)) {
        editor.append_inline_member(*builds, name + " = { editable = true }");
    } else {
        editor.append_block(fmt::format("[build.{}]\neditable = true\n", name));
    }
}

} // namespace

std::string written_request(const std::string& typed, Invocation& invocation,
                            const Project& project) {
    check_git_spelling(typed);
    std::error_code absent;
    if (!is_bare_location(typed) &&
        !(invocation.has("--editable") && fs::is_directory(typed, absent))) {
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
        try {
            name =
                project_name_at(location, project, project.read_manifest(), build_host(invocation),
                                invocation.fetcher(), invocation.console());
        } catch (const Error& error) {
            const std::string shown = without_secrets(typed);
            const bool named_would_do = error.code() == ErrorCode::process ||
                                        error.code() == ErrorCode::no_solution ||
                                        error.code() == ErrorCode::unsupported;
            throw error.within(fmt::format("cannot tell which project `{}` is", shown))
                .with_hint(std::string(
                    trim(error.hint() +
                         (named_would_do
                              ? fmt::format("\nto name it yourself, write \"NAME @ {}\"", shown)
                              : ""))));
        }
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
    set_editable(editor, editor.document(), "build", parsed.name);
    // A target's own `[build.NAME]` replaces the shared one.
    for (std::size_t i = 0; editor.document().find("targets") != nullptr &&
                            i < editor.document().find("targets")->items.size();
         ++i) {
        const TomlValue& target = editor.document().find("targets")->items[i];
        set_editable(editor, target, fmt::format("targets.{}.build", toml_key(target.key)),
                     parsed.name);
    }
    return editor.bytes();
}

} // namespace lockstep::cli
