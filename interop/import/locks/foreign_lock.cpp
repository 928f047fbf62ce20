#include "interop/import/locks/foreign_lock.hpp"

#include "base/document/toml_text.hpp"
#include "base/document/yaml.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/locks/poetry_lock.hpp"
#include "interop/import/locks/readers.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/optional_lists.hpp"

#include <array>
#include <filesystem>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop::locks {
namespace {

/// The keys and headers that begin a file's lines: `key=`, `key:` or `[header]`, in lowercase and
/// without quotes. A file that is cut or broken still shows what it was meant to be.
std::set<std::string> line_openings(std::string_view text) {
    std::set<std::string> openings;
    for (const std::string_view line : split(text, '\n')) {
        const std::string_view words = trim(line.substr(0, line.find('#')));
        const std::size_t end = words.find_first_of("=:");
        if (words.empty() || (end != std::string_view::npos && end > 40) ||
            (end != std::string_view::npos && words[end] == ':' && is_space(line[0])) ||
            (end != std::string_view::npos && words.substr(end).starts_with("=="))) {
            continue;
        }
        std::string opening = to_lower(words.substr(0, std::min<std::size_t>(end, 40) + 1));
        std::erase_if(opening, [](char c) { return is_space(c) || c == '"' || c == '\''; });
        openings.insert(replace_all(opening, "_", "-"));
    }
    return openings;
}

struct Recognition {
    std::optional<Format> format;
    std::string other_tool; ///< whose lock it is, if lockstep does not read those
    std::string way_out;
};

Recognition recognise(std::string_view text) {
    const auto openings = line_openings(text);
    const auto has = [&](const char* opening) { return openings.contains(opening); };
    if (has("@explicit")) {
        return {Format::explicit_list};
    }
    if (has("[[package]]") && (has("content-hash=") || has("python-versions=") || has("files="))) {
        return has("python-versions=")
                   ? Recognition{Format::poetry}
                   : Recognition{{}, "PDM", "`pdm export --format pylock --output pylock.toml`"};
    }
    if (has("package=") && has("content-hash=") && has("python-versions=")) {
        return {Format::poetry};
    }
    if (has("lock-version=") || has("[[packages]]")) {
        return {Format::pylock};
    }
    if (has("[[package]]") && has("checksum=")) {
        return {{}, "Cargo"};
    }
    if (has("[[package]]") || has("[[distribution]]") ||
        (has("version=") && has("revision=") && has("requires-python=") && !has("[project]"))) {
        return {Format::uv};
    }
    if (has("version:") && has("environments:")) {
        return {Format::pixi};
    }
    return has("metadata:") && has("package:") ? Recognition{Format::conda_lock} : Recognition{};
}

/// Neither uv nor Poetry records in its lock which groups it installs unasked.
void take_default_groups(const std::string& project, ForeignLock& lock) {
    const bool is_uv = lock.format == Format::uv;
    if (is_uv && project.find("default-groups") == std::string::npos) {
        return;
    }
    const std::string file =
        std::filesystem::path(lock.file).replace_filename("pyproject.toml").string();
    const TomlValue document = parse_newer_toml(project, file);
    std::vector<std::string> names;
    for (const Part& part : lock.parts) {
        if (part.is_group) {
            names.push_back(part.name);
        }
    }
    lock.default_groups =
        transformed(is_uv ? uv_default_groups(document, names) : required_groups(document, names),
                    &TomlValue::text);
}

} // namespace

std::string_view to_string(Format format) {
    static constexpr std::array<std::string_view, 6> names{
        "pylock.toml", "uv.lock", "pixi.lock", "conda-lock.yml", "explicit list", "poetry.lock"};
    return names.at(static_cast<std::size_t>(format));
}

ForeignLock read_lock(std::string_view text, const std::string& file,
                      const std::optional<std::string>& project) {
    const auto [format, tool, way_out] = recognise(text);
    if (!format) {
        throw Error(ErrorCode::unsupported,
                    tool.empty() ? fmt::format("`{}` is no lock that lockstep knows", file)
                                 : fmt::format("`{}` is a lock of {}, which lockstep does not read",
                                               file, tool),
                    {"it reads pylock.toml, uv.lock, poetry.lock, Pipfile.lock, pixi.lock, "
                     "conda-lock.yml and explicit lists"},
                    way_out.empty() ? "" : way_out + " writes a file that it reads");
    }
    reject_conflict_markers(text, file,
                            "finish the merge, then write the lock again with its tool");
    ForeignLock lock{.format = *format, .file = file};
    switch (*format) {
    case Format::pylock:
        read_pylock(TomlValue::parse(text, file), lock);
        break;
    case Format::uv:
        read_uv(TomlValue::parse(text, file), lock);
        break;
    case Format::pixi:
        read_pixi(parse_yaml(text, file), lock);
        break;
    case Format::conda_lock:
        read_conda_lock(parse_yaml(text, file), lock);
        break;
    case Format::explicit_list:
        read_explicit(text, lock);
        break;
    case Format::poetry:
        read_poetry_lock(TomlValue::parse(text, file), project, lock);
        break;
    }
    if (project && (format == Format::uv || format == Format::poetry)) {
        take_default_groups(*project, lock);
    }
    return lock;
}

bool is_lock(std::string_view text) {
    const Recognition found = recognise(text);
    return found.format || !found.other_tool.empty();
}

} // namespace lockstep::interop::locks
