#include "deploy/mirror/plan.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/lock/conda_needs.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "packages/pypi/page_fields.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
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
    std::string readable = Url(source).shown();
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

Json repodata_record(const LockedPackage& package, const LockedConda& conda) {
    Json record = Json::Object{{"name", package.name.str()},
                               {"version", package.version.str()},
                               {"build", conda.build},
                               {"build_number", conda.build_number},
                               {"subdir", conda.subdir},
                               {"depends", texts_of(conda.depends)},
                               {"constrains", texts_of(conda.constrains)},
                               {"sha256", conda.file.hash().hex()},
                               {"size", conda.file.size}};
    if (conda.file.upload_time) {
        record.set("timestamp", conda.file.upload_time->seconds * 1000);
    }
    if (conda.noarch != conda::Noarch::none) {
        record.set("noarch", conda.noarch == conda::Noarch::python ? "python" : "generic");
    }
    if (!conda.track_features.empty()) {
        record.set("track_features", join(conda.track_features, " "));
    }
    if (!conda.python_site_packages_path.empty()) {
        record.set("python_site_packages_path", conda.python_site_packages_path);
    }
    add_flags_and_extras(record, conda);
    return record;
}

CatalogEntry entry_of(const LockedPackage& package, const LockedFile& file) {
    CatalogEntry entry{.sha256 = file.hash(), .size = file.size};
    if (const LockedConda* conda = package.conda()) {
        entry.record = repodata_record(package, *conda);
    } else if (is_in_mirror_index(package)) {
        entry.project = package.name.str();
        entry.requires_python = package.requires_python.str();
        entry.upload_time = file.upload_time;
        entry.yanked = file.yanked;
    }
    return entry;
}

class MirrorPlanner {
public:
    MirrorPlanner(const SuppliedTarget& target, MirrorPlan& plan) : target_(target), plan_(plan) {}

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
        for (const LockedPackage* package : all_locked(target_.target)) {
            if (const LockedFile* file = package->file()) {
                add_file(*package, *file);
            } else {
                plan_.left_out.insert(package->name);
            }
        }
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
    std::string add_direct(const PackageName& name, const std::string& url,
                           const LockedFile& file) {
        std::string folder = "files/" + file.hash().hex().substr(0, 16);
        const std::string location(without_fragment(url));
        if (is_url(location) || location.find_first_of("/.~$") == 0) {
            plan_.sources[location] = folder + "/" + file.name;
        } else {
            plan_.left_out.insert(name);
        }
        return folder;
    }

    std::string add_source_of(const LockedPackage& package, const LockedFile& file) {
        if (package.git() != nullptr) {
            return plan_.sources[git_archives_source] = "git";
        }
        if (const LockedConda* conda = package.conda()) {
            return add_channel(package.source) + "/" + conda->subdir;
        }
        if (package.url) {
            return add_direct(package.name, *package.url, file);
        }
        return package.source.str().starts_with(find_links_prefix)
                   ? add_links(package.source)
                   : add_index(package.source) + "/" + package.name.str();
    }

    void add_file(const LockedPackage& package, const LockedFile& file) {
        const std::string path = add_source_of(package, file) + "/" + file.name;
        if (!is_package_path(path) || !pypi::is_plain_filename(package.name)) {
            throw Error(
                ErrorCode::invalid_input,
                fmt::format("the lock's `{}` cannot be a file in a mirror", printable(path)));
        }
        const auto [place, is_new] = plan_.files.try_emplace(
            path, WantedFile{{&package, &target_}, path, entry_of(package, file)});
        if (!is_new && place->second.entry.sha256 != file.hash()) {
            throw Error(ErrorCode::conflict,
                        fmt::format("the lock has two different files called `{}` from `{}`",
                                    file.name, Url(package.source.str())),
                        {}, "mirror each target into its own folder, with `--target NAME`");
        }
    }

    const SuppliedTarget& target_;
    MirrorPlan& plan_;
};

} // namespace

MirrorPlan plan_mirror(const std::vector<SuppliedTarget>& targets) {
    MirrorPlan plan{.folders = {std::string(mirror_index)}};
    for (const SuppliedTarget& target : targets) {
        reject_secrets_in_lock(target.target, "a mirror", Copied::addresses);
        MirrorPlanner(target, plan).add_target();
    }
    return plan;
}

bool is_in_mirror_index(const LockedPackage& package) {
    const auto* sdist = std::get_if<LockedSdist>(&package.details);
    return package.kind() == PackageKind::wheel ||
           (sdist != nullptr && sdist->build.subdirectory.empty() &&
            pypi::sdist_version(sdist->file.name, package.name));
}

} // namespace lockstep::deploy
