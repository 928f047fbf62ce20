#include "install/store/supply.hpp"

#include "base/url.hpp"
#include "install/build/built_package.hpp"
#include "install/build/source_files.hpp"
#include "install/store/fetching.hpp"
#include "install/store/store.hpp"

#include <map>

namespace lockstep {
namespace {

/// Files to fetch, each once.
class WantedFiles {
public:
    void add(const LockedPackage& package) {
        if (package.kind() != PackageKind::path &&
            places_.emplace(package.file()->hash(), list_.size()).second) {
            list_.push_back(&package);
        }
    }

    /// Adds what a build needs unless its wheel is in the cache, and refuses before any download.
    void add_for_build(const BuildRecipe& recipe, const PackageSupply& supply) {
        if (is_built(recipe, supply.cache)) {
            return;
        }
        require_buildable(recipe.target, recipe.package, supply);
        add(recipe.package);
        for (const LockedPackage& tool : recipe.package.build_packages()) {
            if (tool.is_source()) {
                add_for_build(build_recipe(recipe.target, tool, supply), supply);
            } else {
                add(tool);
            }
        }
    }

    const std::vector<const LockedPackage*>& list() const { return list_; }
    std::size_t place_of(const LockedPackage& package) const {
        return places_.at(package.file()->hash());
    }

private:
    std::vector<const LockedPackage*> list_;
    std::map<Sha256, std::size_t> places_;
};

std::string recorded_url(const LockedPackage& package, PackageSources& sources) {
    if (package.kind() == PackageKind::path) {
        return file_url(
            local_folder(package, [&](const auto& url) { return sources.locate(url); }));
    }
    const bool has_url = package.is_conda() || package.url;
    return has_url && package.kind() != PackageKind::git ? sources.public_url(file_request(package))
                                                         : "";
}

} // namespace

FileRequest file_request(const LockedPackage& package) {
    return {.source = package.source,
            .package = package.name,
            .subdir = package.is_conda() ? package.conda()->subdir : "",
            .file = package.file()->name,
            .url = package.url.value_or(""),
            .sha256 = package.file()->hash(),
            .size = package.file()->size,
            .commit = package.git() != nullptr ? package.git()->commit : ""};
}

std::vector<const LockedPackage*> locked_files(const LockedTarget& target) {
    WantedFiles wanted;
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        wanted.add(*package);
    }
    return wanted.list();
}

SuppliedPackages cache_locked_files(const LockedTarget& target, const PackageSupply& supply) {
    const StoredArchives stored = store_packages(locked_files(target), target.spec.name, supply);
    return {.packages = {},
            .downloaded_packages = stored.downloaded_packages,
            .downloaded_bytes = stored.downloaded_bytes};
}

SuppliedPackages supply_packages(const LockedTarget& target, const PackageSupply& supply) {
    WantedFiles wanted;
    std::vector<BuildRecipe> recipes;
    for (const LockedPackage& package : target.packages) {
        if (package.is_source()) {
            wanted.add_for_build(recipes.emplace_back(build_recipe(target, package, supply)),
                                 supply);
        } else {
            wanted.add(package);
        }
    }
    StoredArchives stored = store_packages(wanted.list(), target.spec.name, supply);
    std::vector<std::shared_ptr<const PackageContents>> contents;
    contents.reserve(stored.contents.size());
    for (PackageContents& each : stored.contents) {
        contents.push_back(std::make_shared<PackageContents>(std::move(each)));
    }
    SuppliedPackages result{.packages = {},
                            .downloaded_packages = stored.downloaded_packages,
                            .downloaded_bytes = stored.downloaded_bytes};
    const Store store(supply.cache);
    auto recipe = recipes.begin();
    for (const LockedPackage& package : target.packages) {
        result.packages.push_back(
            package.is_source() ? store_built_package(*recipe++, supply)
                                : StoredPackage{.locked = &package,
                                                .folder = store.files(package.file()->hash().hex()),
                                                .contents = contents[wanted.place_of(package)]});
        result.packages.back().url = recorded_url(package, supply.sources);
    }
    for (const BuildRecipe& built : recipes) {
        warn_of_missing_libraries(built, result.packages, supply);
    }
    return result;
}

} // namespace lockstep
