// Follows the PyPA specification "Recording installed projects", PEP 610 and CEP 32.
#include "compare/diff/installed.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/conda/project_names.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>

namespace lockstep::diff {
namespace {

/// The values of one field in the head of a METADATA or WHEEL file.
std::vector<std::string> fields(std::string_view text, std::string_view name) {
    std::vector<std::string> values;
    for (const std::string_view line : split(text, '\n')) {
        if (line.empty() || line == "\r") {
            break;
        }
        if (line.find(':') == name.size() && to_lower(line.substr(0, name.size())) == name) {
            values.emplace_back(trim(line.substr(name.size() + 1)));
        }
    }
    return values;
}

std::string field(std::string_view text, std::string_view name) {
    const auto values = fields(text, name);
    return values.empty() ? "" : values[0];
}

/// The name that the wheel had if it agreed with its WHEEL file, or "".
std::string wheel_filename(const LockedPackage& package, const std::string& wheel) {
    std::vector<std::set<std::string>> parts(3);
    for (const std::string& tag : fields(wheel, "tag")) {
        const auto words = split(tag, '-');
        for (std::size_t i = 0; words.size() == parts.size() && i < parts.size(); ++i) {
            parts[i].emplace(words[i]);
        }
    }
    std::string name = replace_all(package.name, "-", "_") + "-" + package.version.str();
    if (const std::string build = field(wheel, "build"); !build.empty()) {
        name += "-" + build;
    }
    for (const auto& part : parts) {
        name += "-" + join({part.begin(), part.end()}, ".");
    }
    return parts[0].empty() ? "" : name + ".whl";
}

/// Leaves out what installers add or rewrite: scripts, bytecode and their own notes.
std::optional<Sha256> contents_digest(const std::string& record) {
    std::set<std::string> rows;
    for (std::string_view row : split(record, '\n')) {
        row = trim(row).substr(0, trim(row).rfind(','));
        const std::size_t comma = row.rfind(',');
        const std::string path = replace_all(row.substr(0, comma), "\"", "");
        const bool is_note = split(path, '/')[0].ends_with(".dist-info") &&
                             !path.ends_with("/METADATA") && !path.ends_with("/WHEEL");
        if (comma == std::string_view::npos || comma + 1 == row.size() || is_note ||
            path.starts_with("..") || path.ends_with(".pyc")) {
            continue;
        }
        if (!row.substr(comma + 1).starts_with("sha256=")) {
            return std::nullopt;
        }
        rows.insert(path + "," + replace_all(row.substr(comma + 8), "=", ""));
    }
    return rows.empty() ? std::nullopt
                        : std::optional(Sha256::of(join({rows.begin(), rows.end()}, "\n")));
}

LockedPackage installed_project(const InstalledProject& files) {
    const std::string name = field(files.metadata, "name");
    const std::string version = field(files.metadata, "version");
    if (name.empty() || version.empty()) {
        throw Error(ErrorCode::invalid_input, "its metadata has no name or no version");
    }
    const auto normal = pypi::Version::try_parse_lenient(version);
    LockedPackage package{
        .name = PackageName::of_project(name),
        .version = normal ? *normal : PackageVersion(Ecosystem::pypi, version),
        .requirements = spelt_as<pypi::Requirement>(fields(files.metadata, "requires-dist")),
        .requires_python = Spelt<pypi::SpecifierSet>(field(files.metadata, "requires-python"))};
    package.file()->name = wheel_filename(package, files.wheel);
    if (!files.direct_url.empty()) {
        take_direct_url(package, Json::parse(files.direct_url));
    }
    return package;
}

/// `conda-forge`, from that or from an address that ends in it or in its subdir.
std::string channel_name(const std::string& channel, const std::string& subdir) {
    const std::string address = without_credentials(channel);
    auto parts = split(address, '/');
    while (parts.size() > 1 && (parts.back().empty() || parts.back() == subdir)) {
        parts.pop_back();
    }
    return std::string(parts.back());
}

LockedPackage installed_conda(const Json& record) {
    const auto number = [&](const char* key) {
        return record[key].is_number()
                   ? static_cast<std::uint64_t>(std::max(0.0, record[key].as_number()))
                   : 0;
    };
    const auto name = PackageName::of_conda(record.at("name").as_string());
    const PackageVersion version(Ecosystem::conda, record.at("version").as_string());
    const SourceName channel(channel_name(text_in(record["channel"]), text_in(record["subdir"])));
    const auto depends = texts_in(record["depends"]);
    LockedConda build{.file = {.name = text_in(record["fn"]), .size = number("size")},
                      .subdir = text_in(record["subdir"]),
                      .build = text_in(record["build"]),
                      .build_number = number("build_number"),
                      .depends = spelt_as<conda::MatchSpec>(depends),
                      .constrains = spelt_as<conda::MatchSpec>(texts_in(record["constrains"])),
                      .provides =
                          expected_project({.name = name, .channel = channel, .depends = depends})};
    if (const std::string hash = text_in(record["sha256"]); !hash.empty()) {
        build.file.sha256 = Sha256::parse(hash);
    }
    return {.name = name, .version = version, .source = channel, .details = std::move(build)};
}

/// The `.dist-info` or `.egg-info` directly in site-packages that a path is or lies in, or "".
std::string info_folder(std::string_view path) {
    const std::size_t site = path.rfind("site-packages/");
    const std::string_view name =
        site == std::string_view::npos ? "" : split(path.substr(site + 14), '/')[0];
    return name.ends_with(".dist-info") || name.ends_with(".egg-info") ? std::string(name) : "";
}

class EnvironmentReader {
public:
    explicit EnvironmentReader(const InstalledFiles& files) {
        take_python(side_, files.python);
        std::string place;
        try {
            for (const auto& [path, text] : files.conda_records) {
                place = path;
                add_conda(Json::parse(text));
            }
            for (const InstalledProject& project : files.projects) {
                place = project.folder;
                add_project(project);
            }
        } catch (const Error& error) {
            throw error.within("cannot read `" + place + "`");
        }
        finish_foreign(side_);
    }

    Snapshot take() { return std::move(side_); }

private:
    void add_conda(const Json& record) {
        LockedPackage package = installed_conda(record);
        for (const std::string& path : texts_in(record["files"])) {
            owners_.emplace(info_folder(path), side_.target.packages.size());
        }
        if (package.name == "python") {
            take_python(side_, package.version.str());
            side_.target.spec.python = conda_of(package).build.ends_with('t') ? "t" : "";
        }
        take_platform(side_, conda_of(package).subdir);
        side_.target.packages.push_back(std::move(package));
    }

    void add_project(const InstalledProject& files) {
        const auto owner = owners_.find(info_folder(files.folder));
        if (owner != owners_.end() && !owner->first.empty()) {
            auto& provides = side_.target.packages[owner->second].conda()->provides;
            const std::string name = pypi::normalize_name(field(files.metadata, "name"));
            // Of several projects in one package, the one that the name mapping expects wins.
            if (confirmed_.insert(owner->second).second ||
                name == pypi::normalize_name(side_.target.packages[owner->second].name)) {
                provides =
                    name.empty() ? std::nullopt : std::optional(PackageName::of_project(name));
            }
            return;
        }
        LockedPackage package = installed_project(files);
        if (const auto digest = contents_digest(files.record)) {
            side_.contents[package.name] = *digest;
        }
        // uv marks every package as requested.
        if (files.is_requested && trim(files.installer) == "pip") {
            side_.target.spec.requests.pypi.push_back({.name = package.name});
        }
        const std::string tag = field(files.wheel, "tag");
        take_platform(side_, tag);
        if (tag.find("t-") != std::string::npos && tag.starts_with("cp3")) {
            side_.target.spec.python = "t";
        }
        side_.target.packages.push_back(std::move(package));
    }

    Snapshot side_{.origin = Snapshot::Origin::environment, .knows_platform = false};
    std::map<std::string, std::size_t> owners_; ///< the conda package of each info folder
    std::set<std::size_t> confirmed_;
};

bool is_as_locked(const InstalledFiles& files, const LockedTarget& found,
                  const LockedTarget& lock) {
    const auto is_locked = [&](const LockedPackage& package) {
        const LockedPackage* locked = counterpart(lock, package);
        return locked != nullptr && locked->ecosystem() == package.ecosystem() &&
               std::is_eq(locked->version.compare(package.version)) &&
               conda_of(*locked).build == conda_of(package).build;
    };
    return found.packages.size() == lock.packages.size() &&
           std::all_of(found.packages.begin(), found.packages.end(), is_locked) &&
           std::none_of(files.projects.begin(), files.projects.end(), [&](const auto& project) {
               const LockedPackage* own = counterpart(
                   found, {.name = PackageName::of_project(field(project.metadata, "name"))});
               return own != nullptr && !own->is_conda() && trim(project.installer) != "lockstep";
           });
}

bool applies(const LockedRequirement& text, const LockedPackage& package,
             const Snapshot& side) try {
    const pypi::Marker marker = text.parse().marker;
    if (marker.empty() || !side.knows_platform || !side.target.python) {
        return marker.empty();
    }
    const auto environment = marker_environment(side.target.spec.facts, *side.target.python);
    return marker.evaluate(environment) ||
           std::any_of(package.extras.begin(), package.extras.end(),
                       [&](const auto& extra) { return marker.evaluate(environment, extra); });
} catch (const Error&) {
    return false;
}

} // namespace

Snapshot parse_environment(const InstalledFiles& files, const std::string& label) {
    Snapshot side = EnvironmentReader(files).take();
    side.label = label;
    if (files.lock && is_as_locked(files, side.target, *files.lock)) {
        side.origin = Snapshot::Origin::lock;
        side.target = *files.lock;
        side.knows_platform = true;
    }
    return side;
}

std::string text_in(const Json& value) {
    return value.is_string() ? value.as_string() : "";
}

std::vector<std::string> texts_in(const Json& value) {
    std::vector<std::string> texts;
    for (std::size_t i = 0; value.is_array() && i < value.as_array().size(); ++i) {
        texts.push_back(text_in(value.as_array()[i]));
    }
    return texts;
}

std::optional<PackageName> expected_project(const conda::Record& record) {
    const std::string project = conda::ProjectNames().project_of(record);
    return project.empty() ? std::nullopt : std::optional(PackageName::of_project(project));
}

void take_direct_url(LockedPackage& package, const Json& direct_url) {
    const std::string url = without_credentials(text_in(direct_url["url"]));
    if (!url.empty()) {
        package.url = url;
        package.source = SourceName("url");
    }
    if (const Json& repository = direct_url["vcs_info"]; repository.is_object()) {
        package.details = LockedGit{.file = file_of(package)};
        package.url = url + "@" + text_in(repository["commit_id"]);
    } else if (direct_url["dir_info"].is_object()) {
        package.details = LockedFolder{};
    } else if (!url.empty()) {
        LockedFile file{url_filename(url)};
        const Json& archive = direct_url["archive_info"];
        if (const std::string hash = text_in(archive["hashes"]["sha256"]); !hash.empty()) {
            file.sha256 = Sha256::parse(hash);
        } else if (const std::string old = text_in(archive["hash"]); old.starts_with("sha256=")) {
            file.sha256 = Sha256::parse(old.substr(7));
        }
        package.details = wheel_or_sdist(std::move(file));
    }
}

void take_python(Snapshot& side, std::string_view version) {
    version = version.substr(0, version.find_first_not_of("0123456789."));
    if (version.ends_with('.')) {
        version.remove_suffix(1);
    }
    const auto parsed = pypi::Version::try_parse(version);
    if (parsed && parsed->release().size() >= 2 && parsed->release().size() <= 3 &&
        parsed->release()[0] < 10 && parsed->release()[1] < 100) {
        side.target.python = parsed;
    }
}

void take_platform(Snapshot& side, std::string_view words) {
    const auto has = [&](std::string_view word) {
        return words.find(word) != std::string_view::npos;
    };
    const bool is_intel = has("x86_64") || has("amd64") || words.ends_with("-64");
    const bool is_arm = has("aarch64") || has("arm64");
    std::optional<Platform> platform;
    if (has("linux") && !has("musl")) {
        platform = is_intel         ? std::optional(Platform::linux_64)
                   : is_arm         ? std::optional(Platform::linux_aarch64)
                   : has("ppc64le") ? std::optional(Platform::linux_ppc64le)
                                    : std::nullopt;
    } else if ((has("osx") || has("darwin")) && (is_intel || is_arm)) {
        platform = is_arm ? Platform::osx_arm64 : Platform::osx_64;
    } else if (has("win") && is_intel) {
        platform = Platform::win_64;
    }
    if (platform) {
        side.target.spec.facts.platform = *platform;
    }
    side.knows_platform = side.knows_platform || platform.has_value();
}

void finish_foreign(Snapshot& side) {
    auto& packages = side.target.packages;
    std::sort(packages.begin(), packages.end(), [](const auto& a, const auto& b) {
        return std::tuple(a.name, a.kind(), a.version.str()) <
               std::tuple(b.name, b.kind(), b.version.str());
    });
    for (LockedPackage& package : packages) {
        std::erase_if(package.requirements,
                      [&](const auto& text) { return !applies(text, package, side); });
    }
}

} // namespace lockstep::diff
