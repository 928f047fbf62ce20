#include "deploy/mirror/plan.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/http/urls.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "packages/pypi/page_fields.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy::mirror {
namespace {

/// The mirror name under which lockstep looks for the archives of git commits.
constexpr const char* git_archives_source = "git:///";

bool is_folder_character(char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
}

bool is_folder_name(std::string_view name) {
    return !name.empty() && !name.starts_with('.') &&
           std::all_of(name.begin(), name.end(), is_folder_character);
}

/// A name as it is; for an address, its readable end and a hash that tells it from others.
std::string source_folder_name(const std::string& source) {
    if (is_folder_name(source)) {
        return source;
    }
    std::string readable = fetch::shown_url(source);
    std::replace_if(readable.begin(), readable.end(), std::not_fn(is_alphanumeric), ' ');
    const auto words = split_words(readable);
    return fmt::format("{}-{}", words.empty() ? "source" : words.back().substr(0, 40),
                       Sha256::of(source).hex().substr(0, 12));
}

std::string channel_folder_name(const std::string& source) {
    const auto parts = split(source, '/');
    const bool is_label = parts.size() == 3 && parts[1] == "label" && is_folder_name(parts[0]) &&
                          is_folder_name(parts[2]);
    return is_label ? source : source_folder_name(source);
}

Json repodata_record(const LockedPackage& package) {
    Json record = Json::Object{{"name", package.name},
                               {"version", package.version},
                               {"build", package.build},
                               {"build_number", package.build_number},
                               {"subdir", package.subdir},
                               {"depends", package.depends},
                               {"constrains", package.constrains},
                               {"sha256", package.sha256.hex()},
                               {"size", package.size}};
    if (package.upload_time) {
        record.set("timestamp", package.upload_time->seconds * 1000);
    }
    if (package.noarch != conda::Noarch::none) {
        record.set("noarch", package.noarch == conda::Noarch::python ? "python" : "generic");
    }
    if (!package.track_features.empty()) {
        record.set("track_features", join(package.track_features, " "));
    }
    if (!package.python_site_packages_path.empty()) {
        record.set("python_site_packages_path", package.python_site_packages_path);
    }
    return record;
}

Entry entry_of(const LockedPackage& package) {
    Entry entry{.sha256 = package.sha256, .size = package.size};
    if (package.kind == PackageKind::conda) {
        entry.record = repodata_record(package);
    } else if (is_in_mirror_index(package)) {
        entry.project = package.name;
        entry.requires_python = package.requires_python;
        entry.upload_time = package.upload_time;
        entry.yanked = package.yanked;
    }
    return entry;
}

class MirrorPlanner {
public:
    MirrorPlanner(const MirroredTarget& target, Plan& plan) : target_(target), plan_(plan) {}

    void add_target() {
        const TargetSpec& spec = target_.target.spec;
        for (const std::string& index : spec.sources.indexes) {
            add_index(without_credentials(index));
        }
        for (const auto& [project, index] : spec.sources.package_index) {
            add_index(without_credentials(index));
        }
        for (const std::string& location : spec.sources.find_links) {
            add_links(std::string(find_links_prefix) + without_credentials(location));
        }
        for (const std::string& channel : spec.sources.channels) {
            add_channel(without_credentials(channel));
        }
        add_packages(target_.target.packages);
    }

private:
    std::string add_index(const std::string& source) {
        std::string folder = plan_.sources[source] = "indexes/" + source_folder_name(source);
        plan_.folders.insert(folder);
        return folder;
    }

    std::string add_links(const std::string& source) {
        std::string folder = "links/" + source_folder_name(source);
        plan_.sources[source] = folder + "/index.html";
        plan_.folders.insert(folder);
        return folder;
    }

    std::string add_channel(const std::string& source) {
        std::string folder = plan_.sources[source] = "conda/" + channel_folder_name(source);
        plan_.folders.insert(folder + "/noarch");
        plan_.folders.insert(folder + "/" + to_string(target_.target.spec.facts.platform));
        return folder;
    }

    /// Files of one name come from many addresses, so each address gets a mirror of its own.
    std::string add_direct(const LockedPackage& package) {
        std::string folder = "files/" + package.sha256.hex().substr(0, 16);
        const std::string location(fetch::without_fragment(package.url));
        if (is_url(location) || location.find_first_of("/.~$") == 0) {
            plan_.sources[location] = folder + "/" + package.file;
        } else {
            plan_.left_out.insert(package.name);
        }
        return folder;
    }

    std::string add_source_of(const LockedPackage& package) {
        if (package.kind == PackageKind::git) {
            return plan_.sources[git_archives_source] = "git";
        }
        if (package.kind == PackageKind::conda) {
            return add_channel(package.source) + "/" + package.subdir;
        }
        if (!package.url.empty()) {
            return add_direct(package);
        }
        return package.source.starts_with(find_links_prefix)
                   ? add_links(package.source)
                   : add_index(package.source) + "/" + package.name;
    }

    void add_packages(const std::vector<LockedPackage>& packages) {
        for (const LockedPackage& package : packages) {
            add_packages(package.build_packages);
            if (package.kind == PackageKind::path) {
                plan_.left_out.insert(package.name);
            } else {
                add_file(add_source_of(package) + "/" + package.file, package);
            }
        }
    }

    void add_file(const std::string& path, const LockedPackage& package) {
        if (!is_package_path(path) || !pypi::is_plain_filename(package.name)) {
            throw Error(
                ErrorCode::invalid_input,
                fmt::format("the lock's `{}` cannot be a file in a mirror", printable(path)));
        }
        const auto [place, is_new] = plan_.files.try_emplace(
            path, WantedFile{&package, &target_.sources, entry_of(package)});
        if (!is_new && place->second.entry.sha256 != package.sha256) {
            throw Error(ErrorCode::conflict,
                        fmt::format("the lock has two different files called `{}` from `{}`",
                                    package.file, fetch::shown_url(package.source)),
                        {}, "mirror each target into its own folder, with `--target NAME`");
        }
    }

    const MirroredTarget& target_;
    Plan& plan_;
};

} // namespace

Plan plan_mirror(const std::vector<MirroredTarget>& targets) {
    Plan plan{.folders = {std::string(mirror_index)}};
    for (const MirroredTarget& target : targets) {
        reject_secrets_in_lock(target.target, "a mirror", Copied::addresses);
        MirrorPlanner(target, plan).add_target();
    }
    return plan;
}

} // namespace lockstep::deploy::mirror

namespace lockstep::deploy {

bool is_in_mirror_index(const LockedPackage& package) {
    return package.kind == PackageKind::wheel ||
           (package.kind == PackageKind::sdist && package.subdirectory.empty() &&
            pypi::sdist_version(package.file, package.name));
}

} // namespace lockstep::deploy
