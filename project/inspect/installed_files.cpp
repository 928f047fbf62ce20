#include "project/inspect/installed_files.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "install/environment/generation.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::string text_of_file(const fs::path& path) {
    return read_file_if_present(path).value_or("");
}

/// Each once, though conda links `python3.1` to `python3.12` and venv `lib64` to `lib`.
std::set<fs::path> site_folders(const fs::path& root) {
    std::vector<fs::path> places{root / "Lib/site-packages"};
    for (const char* lib : {"lib", "lib64"}) {
        for (const std::string& name : names_in(root / lib)) {
            if (name.starts_with("python") || name.starts_with("pypy")) {
                places.push_back(root / lib / name / "site-packages");
            }
        }
    }
    std::set<fs::path> folders;
    for (const fs::path& place : places) {
        std::error_code absent;
        if (fs::is_directory(place, absent)) {
            folders.insert(fs::canonical(place));
        }
    }
    return folders;
}

/// venv writes `version`; uv and virtualenv write `version_info`.
std::string venv_python(const fs::path& root) {
    const std::string settings = text_of_file(root / "pyvenv.cfg");
    for (const std::string_view line : split(settings, '\n')) {
        const auto words = split(line, '=');
        if (words.size() == 2 &&
            (trim(words[0]) == "version" || trim(words[0]) == "version_info")) {
            return std::string(trim(words[1]));
        }
    }
    return "";
}

diff::InstalledProject read_project(const fs::path& info) {
    if (!fs::is_directory(info)) {
        return {.folder = info.string(), .metadata = text_of_file(info)};
    }
    return {.folder = info.string(),
            .metadata =
                text_of_file(info / (info.extension() == ".egg-info" ? "PKG-INFO" : "METADATA")),
            .wheel = text_of_file(info / "WHEEL"),
            .record = text_of_file(info / "RECORD"),
            .direct_url = text_of_file(info / "direct_url.json"),
            .installer = text_of_file(info / "INSTALLER"),
            .is_requested = fs::exists(info / "REQUESTED")};
}

} // namespace

diff::InstalledFiles read_installed_files(const fs::path& folder) {
    const std::set<fs::path> sites = site_folders(folder);
    if (sites.empty() && !fs::exists(folder / "conda-meta") && !fs::exists(folder / "pyvenv.cfg")) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` is not an environment", folder.string()),
                    {"it has no `pyvenv.cfg`, `conda-meta` or `site-packages`"},
                    "give the folder that holds `bin` and `lib`, or a lock file");
    }
    diff::InstalledFiles files{.python = venv_python(folder),
                               .lock = read_installed_target(folder)};
    for (const std::string& name : names_in(folder / "conda-meta")) {
        if (const fs::path path = folder / "conda-meta" / name; name.ends_with(".json")) {
            files.conda_records[path.string()] = read_file(path);
        }
    }
    for (const fs::path& site : sites) {
        for (const std::string& name : names_in(site)) {
            // pip hides a half-removed project behind `~`, and ignores a folder without metadata.
            if ((name.ends_with(".dist-info") || name.ends_with(".egg-info")) &&
                !name.starts_with('~')) {
                if (auto project = read_project(site / name); !project.metadata.empty()) {
                    files.projects.push_back(std::move(project));
                }
            }
        }
    }
    return files;
}

} // namespace lockstep
