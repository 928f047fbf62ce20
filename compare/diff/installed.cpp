// Follows the PyPA specification "Recording installed projects", PEP 610 and CEP 32.
#include "compare/diff/installed.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

namespace lockstep::diff {
namespace {

/// "" for anything but a string.
std::string text_in(const Json& value) {
    return value.is_string() ? value.as_string() : "";
}

std::vector<std::string> texts_in(const Json& value) {
    return value.is_array() ? transformed(value.as_array(), text_in) : std::vector<std::string>();
}

/// Reads the structure of PEP 610.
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
        LockedFile file{Url(url).filename()};
        const Json& archive = direct_url["archive_info"];
        if (const std::string hash = text_in(archive["hashes"]["sha256"]); !hash.empty()) {
            file.sha256 = Sha256::parse(hash);
        } else if (const std::string old = text_in(archive["hash"]); old.starts_with("sha256=")) {
            file.sha256 = Sha256::parse(old.substr(7));
        }
        package.details = wheel_or_sdist(std::move(file));
    }
}

/// The part of an address that stays the same from file to file.
std::string host_of(const std::string& url) {
    const std::string_view host = UrlParts::of(url).host_and_port();
    return host.empty() ? "file" : std::string(host);
}

LockedPackage reported_package(const Json& item) {
    const Json& metadata = item.at("metadata");
    LockedPackage package{
        .name = PackageName::of_project(metadata.at("name").as_string()),
        .version = {Ecosystem::pypi, metadata.at("version").as_string()},
        .extras = texts_in(item["requested_extras"]),
        .requirements = spelt_as<pypi::Requirement>(texts_in(metadata["requires_dist"])),
        .requires_python = Spelt<pypi::SpecifierSet>(text_in(metadata["requires_python"]))};
    take_direct_url(package, item["download_info"]);
    if (item["is_direct"] != Json(true) && package.url) {
        package.source = SourceName(host_of(*package.url));
        package.url.reset();
    }
    return package;
}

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
                      .flags = texts_in(record["flags"]),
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
           std::ranges::all_of(found.packages, is_locked) &&
           std::ranges::none_of(files.projects, [&](const auto& project) {
               const LockedPackage* own = package_named(
                   found, Ecosystem::pypi, pypi::normalize_name(field(project.metadata, "name")));
               return own != nullptr && trim(project.installer) != "lockstep";
           });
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

Snapshot parse_report(const Json& report) {
    if (const std::string version = text_in(report["version"]); version != "1" && version != "0") {
        throw Error(ErrorCode::invalid_input, "it is not version 1 of pip's report", {},
                    readable_sides);
    }
    Snapshot side{.origin = Snapshot::Origin::report, .knows_platform = false};
    const Json& environment = report["environment"];
    take_python(side, text_in(environment["python_full_version"]));
    take_platform(side, text_in(environment["sys_platform"]) + " " +
                            to_lower(text_in(environment["platform_machine"])));
    for (const Json& item : report.at("install").as_array()) {
        side.target.packages.push_back(reported_package(item));
        if (item["requested"] == Json(true)) {
            const LockedPackage& package = side.target.packages.back();
            side.target.spec.requests.pypi.push_back(
                {.name = package.name, .extras = package.extras});
        }
    }
    finish_foreign(side);
    return side;
}

} // namespace lockstep::diff
