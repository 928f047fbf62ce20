#include "interop/import/specs/direct_requests.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

using Path = std::filesystem::path;

std::size_t archive_suffix_length(std::string_view name) {
    for (const std::string_view suffix :
         {".whl", ".tar.gz", ".zip", ".tgz", ".tar.bz2", ".tar.xz", ".tar"}) {
        if (to_lower(name).ends_with(suffix)) {
            return suffix.size();
        }
    }
    return 0;
}

/// A request for an address or a path, in its parts. Only the location is never empty.
struct DirectParts {
    std::string name;
    std::string extras; ///< with the brackets
    std::string location;
    std::string fragment;
    std::string marker;
};

/// An address may hold a `;` too, but not beside a space or before a marker.
std::size_t marker_start(std::string_view text) {
    for (std::size_t at = text.find(';', 1); at != text.npos; at = text.find(';', at + 1)) {
        if (text[at - 1] == ' ' || text.find_first_of(" \"'", at) < text.find(';', at + 1)) {
            return at;
        }
    }
    return text.npos;
}

void take_extras(std::string& text, DirectParts& parts) {
    if (const std::size_t open = text.rfind('['); text.ends_with(']') && open != text.npos) {
        parts.extras = text.substr(open);
        text = std::string(trim(text.substr(0, open)));
    }
}

void take_fragment(DirectParts& parts) {
    const std::size_t hash = parts.location.find('#');
    if (hash == std::string::npos) {
        return;
    }
    std::vector<std::string> kept;
    for (const std::string_view field :
         split(std::string_view(parts.location).substr(hash + 1), '&')) {
        if (field.find('=') == field.npos && is_local_location(parts.location)) {
            throw Error(ErrorCode::invalid_input, "the `#` reads as a part of the path", {},
                        "put a space before a comment");
        }
        if (!to_lower(field).starts_with("egg=")) {
            kept.emplace_back(field);
        } else if (std::string egg(field.substr(4)); parts.name.empty()) {
            take_extras(egg, parts);
            parts.name = egg.substr(0, egg.find_first_of("=<>~!"));
        }
    }
    parts.fragment = kept.empty() ? "" : "#" + join(kept, "&");
    parts.location.resize(hash);
}

/// `git@HOST:PATH`, which `pip freeze` wrote for a checkout until its release 21.
bool is_git_short_form(std::string_view location) {
    return without_git_prefix(location).starts_with("git@") && contains(location, ':') &&
           !contains_any(location, {"://"});
}

/// Takes a request for an address or a path apart. Nothing for a request by name and version.
std::optional<DirectParts> direct_parts(const std::string& text, bool editable) {
    const std::size_t semicolon = marker_start(text);
    DirectParts parts{.location = std::string(trim(text.substr(0, semicolon))),
                      .marker = semicolon == text.npos ? "" : text.substr(semicolon + 1)};
    const std::size_t at = parts.location.find('@');
    std::string head(trim(parts.location.substr(0, at)));
    take_extras(head, parts);
    if (at != std::string::npos && pypi::is_valid_name(head) &&
        !is_git_short_form(parts.location)) {
        parts.name = head;
        parts.location = std::string(trim(parts.location.substr(at + 1)));
    } else if (editable || is_git_short_form(parts.location) || head.starts_with('.') ||
               archive_suffix_length(head) != 0 ||
               head.find_first_of("/\\$") < head.find_first_of(" <>=") ||
               head.starts_with("file:")) {
        parts.extras.clear();
        take_extras(parts.location, parts);
    } else {
        return std::nullopt;
    }
    if (editable && semicolon != text.npos && text[semicolon - 1] != ' ' &&
        !parts.marker.starts_with(' ')) {
        throw Error(ErrorCode::invalid_input, "the `;` reads as a part of the path", {},
                    "put a space before the `;`");
    }
    if (is_git_short_form(parts.location)) {
        parts.location = "git+" + git_location(std::string(without_git_prefix(parts.location)));
    }
    take_fragment(parts);
    if (parts.location.empty() || pypi::Version::try_parse(parts.location)) {
        return std::nullopt;
    }
    return parts;
}

/// The name in that of a wheel or an sdist, or "".
std::string name_in_filename(const std::string& filename) {
    if (const auto wheel = pypi::WheelName::try_parse(filename)) {
        return wheel->name;
    }
    const std::size_t suffix = archive_suffix_length(filename);
    const std::string stem = filename.substr(0, filename.size() - suffix);
    const std::size_t dash = stem.rfind('-');
    const bool is_sdist =
        suffix != 0 && dash != stem.npos && pypi::Version::try_parse(stem.substr(dash + 1));
    return is_sdist ? stem.substr(0, dash) : "";
}

/// The name of the subdirectory, the repository, the archive or the folder.
std::string likely_name(const std::string& location) {
    std::string path = location.substr(0, location.find_first_of("#?"));
    if (const std::size_t at = location.find("subdirectory="); at != location.npos) {
        path = split(std::string_view(location).substr(at + 13), '&').front();
    } else if (const UrlParts parts = UrlParts::of(path); !parts.authority.empty()) {
        path.erase(0, parts.path_start());
        for (const char* end : {"@", "/-/", "/archive/", "/zipball/", "/tarball/"}) {
            path.resize(std::min(path.find(end), path.size()));
        }
    }
    path.resize(without_final_slashes(path).size());
    std::string name = replace_all(percent_decode(path.substr(path.rfind('/') + 1)), " ", "-");
    name.resize(name.size() - (name.ends_with(".git") ? 4 : archive_suffix_length(name)));
    return name;
}

/// Whether a location is in the folder in which a conda package was built, which `pip freeze` shows
/// for it. conda-build calls that `NAME_MILLISECONDS/work`, and rattler-build `rattler-build_NAME`.
bool is_conda_build_folder(const std::string& location) {
    const auto folders = split(location, '/');
    for (std::size_t i = 1; location.starts_with("file:") && i < folders.size(); ++i) {
        const std::string_view above = folders[i - 1];
        const std::string_view stamp = above.substr(above.rfind('_') + 1);
        if (above == "feedstock_root" || above == "conda-bld" || above == "croot" ||
            (folders[i] == "work" && (above.starts_with("rattler-build_") ||
                                      (stamp.size() >= 10 && parse_unsigned(stamp))))) {
            return true;
        }
    }
    return false;
}

std::string name_in_pyproject(const std::string& text) try {
    const TomlValue document = parse_newer_toml(text, "pyproject.toml");
    const TomlValue* name = member_at(document, "project.name");
    name = name != nullptr ? name : member_at(document, "tool.poetry.name");
    return name != nullptr ? name->text : "";
} catch (const Error&) {
    return ""; // locking reads the file again, and says what is wrong with it
}

/// The value of the first `name = X` or `Name: X` that starts a line or a call of `setup`.
std::string name_assigned_in(std::string_view text, bool needs_quotes) {
    for (std::string_view line : split(text, '\n')) {
        const std::size_t call = line.find("setup(");
        line = trim(line.substr(call == line.npos ? 0 : call + 6));
        const std::size_t sign = line.find_first_of("=:");
        if (sign == line.npos || to_lower(trim(line.substr(0, sign))) != "name") {
            continue;
        }
        const std::string_view value = trim(line.substr(sign + 1));
        if (!needs_quotes) {
            return std::string(value);
        }
        if (value.find_first_of("\"'") == 0) {
            return std::string(value.substr(1, value.find(value.front(), 1) - 1));
        }
    }
    return "";
}

} // namespace

std::string DirectRequests::located(const std::string& location, const Place& place) const {
    std::string path = without_relative_scheme(location);
    if (!is_relative_location(path)) {
        return path;
    }
    const std::string relative = replace_all(path, "\\", "/");
    const Path home = reading_.folder_of(reading_.file);
    const std::vector<Path> found{start_ / relative, reading_.folder_of(place.file) / relative,
                                  home / relative};
    // `.` exists from everywhere, so a folder that holds a project goes first.
    for (const char* inside : {"pyproject.toml", "setup.py", ""}) {
        for (const Path& candidate : found) {
            if (reading_.surroundings.exists(*inside == '\0' ? candidate : candidate / inside)) {
                return location_from(home, candidate);
            }
        }
    }
    return location_from(home, found.back());
}

std::optional<Path> DirectRequests::on_disk(const std::string& location) const {
    if (!is_local_location(location) || location.starts_with('~') ||
        location.find("${") != location.npos) {
        return std::nullopt;
    }
    return location.starts_with("file:") ? Url(location).file_path()
                                         : reading_.folder_of(reading_.file) / location;
}

std::string DirectRequests::declared_name(const Path& folder) const {
    for (const std::string_view file : {"pyproject.toml", "setup.cfg", "PKG-INFO", "setup.py"}) {
        const std::string text =
            decode_unchecked(reading_.surroundings.read(folder / file).value_or(""));
        std::string name = file == "pyproject.toml" ? name_in_pyproject(text)
                                                    : name_assigned_in(text, file == "setup.py");
        if (pypi::is_valid_name(name)) {
            return name;
        }
    }
    return "";
}

std::string DirectRequests::python_at(const pypi::Requirement& request) const try {
    const auto folder = request.url.empty() ? std::nullopt : on_disk(request.url);
    const auto bytes =
        folder ? reading_.surroundings.read(*folder / "pyproject.toml") : std::nullopt;
    const TomlValue document =
        parse_newer_toml(decode_unchecked(bytes.value_or("")), "pyproject.toml");
    const TomlValue* range = member_at(document, "project.requires-python");
    return range == nullptr ? "" : range->parsed(parse_python_setting);
} catch (const Error&) {
    return ""; // locking reads the file again, and says what is wrong with it
}

std::string DirectRequests::name_at(const std::string& location, const std::string& written,
                                    const Place& place) const {
    const std::string address = without_fragment(location);
    const auto path = on_disk(address);
    std::string name = name_in_filename(Url(address).filename());
    if (name.empty() && path && location.find("subdirectory=") == location.npos) {
        name = declared_name(*path);
    }
    if (!name.empty()) {
        return name;
    }
    const bool is_project = path && reading_.surroundings.exists(*path / "setup.py");
    name = likely_name(is_project ? path->lexically_normal().string() : written);
    if (pypi::is_valid_name(name)) {
        reading_.note(place,
                      fmt::format("`{}` gives no name, so it is taken to be `{}`", written,
                                  pypi::normalize_name(name)),
                      "if the package has another, correct it in " +
                          reading_.scope.manifest().name);
    }
    return name;
}

std::optional<pypi::Requirement> DirectRequests::read(const std::string& text, bool editable,
                                                      const Place& place) const {
    auto parts = parsed_at(place, [&] { return direct_parts(text, editable); });
    if (!parts) {
        // pip took these until its release 24.1.
        const std::string mended = replace_all(replace_all(text, ">==", ">="), "<==", "<=");
        if (mended != text) {
            reading_.note(place, "a doubled `=` after `>` or `<` is read as one");
        }
        return parsed_at(place, [&] { return pypi::Requirement::parse(mended); });
    }
    if (!editable && !parts->name.empty() && is_conda_build_folder(parts->location)) {
        reading_.note(place, "packages that conda had installed are asked for by name, since the "
                             "paths that `pip freeze` shows are those of conda's build machines");
        const auto wheel = pypi::WheelName::try_parse(Url(parts->location).filename());
        return parsed_at(place, [&] {
            return pypi::Requirement::parse(
                parts->name + parts->extras + (wheel ? "==" + wheel->version.str() : "") +
                (trim(parts->marker).empty() ? "" : " ; " + parts->marker));
        });
    }
    const std::string shown = (editable ? "-e " : "") + text;
    const std::string scheme = parts->location.substr(0, parts->location.find_first_of("+:"));
    if (is_url(parts->location) && (scheme == "hg" || scheme == "svn" || scheme == "bzr")) {
        reading_.leave(place, shown, "of the version control systems, lockstep speaks only git",
                       "check it out yourself, and add that folder");
        return std::nullopt;
    }
    const std::string location =
        (parts->location.starts_with("git://") ? "git+" : "") + located(parts->location, place);
    const std::string name = !parts->name.empty() ? parts->name : parsed_at(place, [&] {
        return name_at(location + parts->fragment,
                       replace_all(parts->location, "\\", "/") + parts->fragment, place);
    });
    if (!pypi::is_valid_name(name)) {
        reading_.leave(place, shown, "no package with a name was found there",
                       "once it is there, import again, or write the line as `NAME @ LOCATION`");
        return std::nullopt;
    }
    const auto path = parsed_at(place, [&] { return on_disk(location); });
    if (path && !reading_.surroundings.exists(*path)) {
        reading_.warn(place, fmt::format("`{}` does not exist here", parts->location),
                      "put it there before you lock, or ask for the package by name");
    }
    return parsed_at(place, [&] {
        return pypi::Requirement::parse(
            fmt::format("{}{} @ {}{}{}", name, parts->extras, as_request_location(location),
                        parts->fragment, trim(parts->marker).empty() ? "" : " ; " + parts->marker));
    });
}

} // namespace lockstep::interop
