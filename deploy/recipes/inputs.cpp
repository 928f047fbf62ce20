#include "deploy/recipes/inputs.hpp"

#include "base/io/listing.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "deploy/supply/needed.hpp"
#include "install/build/shipping.hpp"
#include "install/build/source_tree.hpp"
#include "install/store/member_path.hpp"
#include "install/tree/activation.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

std::string unquotable(const std::string& path) {
    return fmt::format("`{}` has a character that a recipe cannot quote", printable(path));
}

std::string path_below(const std::string& folder, const std::string& inner) {
    return folder == "." ? inner : folder + '/' + inner;
}

std::set<std::string> names_referred_to(std::string_view text) {
    std::set<std::string> names;
    while (text.find("${") != std::string_view::npos) {
        text.remove_prefix(text.find("${") + 2);
        if (const auto name = text.substr(0, text.find('}')); is_variable_name(name)) {
            names.emplace(name);
        }
    }
    return names;
}

class InputCollector {
public:
    InputCollector(const LockedTarget& target, const fs::path& project, Reporter& reporter)
        : target_(target), project_(project), reporter_(reporter) {}

    RecipeInputs collect(const std::string& tarball) {
        inputs_.paths = {"lockstep.lock", tarball};
        std::set<std::string> used;
        for (const LockedPackage* package : all_locked(target_)) {
            if (const LockedFile* file = package->file()) {
                wanted_names_.insert(file->name);
            }
        }
        for (const LockedPackage* package : all_locked(target_)) {
            used.insert(package->source);
            if (package->url && package->folder() == nullptr) {
                add_source(*package->url);
            }
        }
        for (const std::string& location : target_.spec.sources.find_links) {
            add_source(location);
        }
        for (const auto& [name, address] : target_.spec.sources.addresses) {
            if (used.contains(name)) {
                add_source(address);
            }
        }
        // A login may stand in another address of its host than the one that is used.
        const std::string lock = render_lock({{target_}});
        for (const AddressSecret& secret : address_secrets(lock)) {
            inputs_.secrets.merge(names_referred_to(secret.value));
            inputs_.variables.merge(names_referred_to(secret.field));
        }
        add_local_packages();
        std::erase_if(inputs_.package_files,
                      [this](const std::string& file) { return inputs_.paths.contains(file); });
        return std::move(inputs_);
    }

private:
    /// Notes the variables of an address. Gives its path in the project, if it has one.
    std::optional<std::string> local_path(std::string_view location) {
        for (const std::string& name : names_referred_to(location)) {
            inputs_.variables.insert(name);
            if (is_secret_name(name)) {
                inputs_.secrets.insert(name);
            }
        }
        location = without_file_scheme(
            location.starts_with("git+file:") ? without_git_prefix(location) : location);
        if (location.empty() || location.starts_with("${") || holds_url(location)) {
            return std::nullopt;
        }
        std::string path = fs::path(location).lexically_normal().string();
        if (path.starts_with('/') || location.starts_with("~/") ||
            (path + '/').starts_with("../")) {
            throw recipe_refusal(
                fmt::format("`{}` lies outside the project, where a build cannot see it", location),
                "move it into the project, or make the image with `lockstep image`");
        }
        if (path.ends_with('/')) {
            path.pop_back();
        }
        return quotable(std::move(path));
    }

    static std::string quotable(std::string path) {
        if (upsets_recipe(path)) {
            throw recipe_refusal(unquotable(path),
                                 "rename it, or make the image with `lockstep image`");
        }
        return path;
    }

    /// Adds an archive, a git repository, or a folder of archives. Where somebody also works in
    /// that folder, the rest of it stays out.
    void add_source(std::string_view location) {
        const std::optional<std::string> path = local_path(location);
        if (!path) {
            return;
        }
        const fs::path folder = project_ / *path;
        const bool is_git = location.starts_with("git+");
        if (*path != "." && (is_git ? !path_exists(folder / ".git") : may_go_whole(folder))) {
            inputs_.paths.insert(*path);
        } else if (is_git) {
            inputs_.paths.insert(path_below(*path, ".git"));
        } else {
            add_archives(*path);
        }
    }

    /// True of a file, a folder of nothing but packages, and the Poplar SDK, which is used whole.
    static bool may_go_whole(const fs::path& source) {
        const auto is_package = [](const std::string& name) {
            return name.ends_with(".whl") || name.ends_with(".tar.gz");
        };
        const std::vector<std::string> names = names_in(source);
        const bool is_sdk = std::ranges::any_of(
            names, [](const std::string& name) { return name.starts_with("poplar-"); });
        return is_sdk || std::ranges::all_of(names, is_package);
    }

    /// Adds the files that the lock names, and the listings of an index or a channel.
    void add_archives(const std::string& path) {
        for (const auto& [file, kind] : project_files(project_ / path, {.include = {"**"}}, true)) {
            const std::string_view name = name_of(file);
            if (kind != FoundEntry::Kind::folder && wanted_names_.contains(name)) {
                inputs_.paths.insert(quotable(path_below(path, file)));
            }
        }
    }

    void add_local_packages() {
        std::map<std::string, std::vector<LocalPackage>> by_folder;
        for (const LocalPackage& local : local_packages(target_)) {
            if (const auto path = local_path(folder_key(*local.package))) {
                by_folder[*path].push_back(local);
            }
        }
        for (const auto& [path, packages] : by_folder) {
            add_local_folder(path, packages);
        }
    }

    void add_local_folder(const std::string& path, const std::vector<LocalPackage>& packages) {
        const fs::path top = local_folder(*packages.front().package, [&](const std::string&) {
            return Url(file_url(project_ / path));
        });
        const FolderView view = shipped_view(top, packages, reporter_);
        check_travelling_project(top, packages.front(), view);
        for (const auto& [inner, kind] : project_files(top, view)) {
            const std::string file = path_below(path, inner);
            const std::string target = fs::is_symlink(top / inner) ? link_target(top, inner) : "";
            if (upsets_recipe(inner) || upsets_recipe(target)) {
                throw recipe_refusal(
                    unquotable(upsets_recipe(inner) ? file : target),
                    include_hint(packages.front(), "leave it out", {'!' + literal_pattern(inner)}));
            }
            if (kind == FoundEntry::Kind::folder) {
                inputs_.bare_folders.insert(file);
            } else if (kind == FoundEntry::Kind::symlink) {
                inputs_.links[file] = target;
            } else {
                inputs_.package_files.insert(file);
            }
            if (kind != FoundEntry::Kind::symlink) {
                inputs_.bare_folders.erase(std::string(folder_of(file)));
            }
        }
    }

    /// An absolute link to something in the folder becomes relative, as it does in a pack.
    static std::string link_target(const fs::path& top, const std::string& inner) {
        const fs::path written = fs::read_symlink(top / inner);
        const fs::path real = written.is_absolute() ? fs::weakly_canonical(written) : "";
        return real.string().starts_with(top.string() + '/')
                   ? real.lexically_relative((top / inner).parent_path())
                   : written;
    }

    const LockedTarget& target_;
    const fs::path& project_;
    Reporter& reporter_;
    std::set<std::string_view> wanted_names_{"index.html", "repodata.json"};
    RecipeInputs inputs_;
};

} // namespace

RecipeInputs recipe_inputs(const LockedTarget& target, const fs::path& project,
                           const std::string& tarball, Reporter& reporter) {
    return InputCollector(target, project, reporter).collect(tarball);
}

Error recipe_refusal(const std::string& cause, const std::string& hint) {
    return {ErrorCode::unsupported, "cannot write a container recipe", {cause}, hint};
}

bool upsets_recipe(std::string_view path) {
    return path.find_first_of("\"'\\$`*?[]{}#%") != std::string_view::npos ||
           std::ranges::any_of(path, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

} // namespace lockstep::deploy
