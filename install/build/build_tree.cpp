#include "install/build/build_tree.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "install/build/backend.hpp"
#include "install/build/checkouts.hpp"
#include "install/build/local_folder.hpp"
#include "install/build/wheel_checks.hpp"
#include "install/store/fetching.hpp"
#include "install/store/shared_entries.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <sys/stat.h>

namespace lockstep {
namespace {

/// Whether source packages will be built, or the cache is only asked what it has.
enum class Building { intended, not_intended };

/// What the store must hold before a list of packages can be installed.
struct PackageNeeds {
    std::vector<BuildRecipe> recipes; ///< of the list's own source packages, in its order
    std::vector<const LockedPackage*> files;
};

/// A source whose wheel is in the cache needs no file. A build that is intended and cannot be run
/// is refused here, before any download.
PackageNeeds needs_of(const LockedTarget& target, const std::vector<LockedPackage>& packages,
                      const PackageSupply& supply, Building building) {
    PackageNeeds needs;
    for (const LockedPackage& package : packages) {
        if (!package.is_source()) {
            needs.files.push_back(&package);
        } else if (!is_built(needs.recipes.emplace_back(build_recipe(target, package, supply)),
                             supply.cache)) {
            if (building == Building::intended) {
                require_buildable(target, package, supply);
            }
            needs.files.push_back(&package);
            append_all(needs.files, needs.recipes.back().lent);
            append_all(needs.files,
                       needs_of(target, package.build_packages(), supply, building).files);
        }
    }
    needs.files = distinct_files(std::move(needs.files));
    return needs;
}

PackageNeeds section_needs(const LockedTarget& project, const LockedTarget& section,
                           const PackageSupply& supply, Building building) {
    PackageNeeds needs = needs_of(project, section.packages, supply, building);
    if (section.libm) {
        needs.files.push_back(&*section.libm);
    }
    return needs;
}

std::string recorded_url(const LockedTarget& target, const LockedPackage& package,
                         PackageSources& sources) {
    if (has_checkout(target, package)) {
        return file_url(checkout_folder(package, sources));
    }
    if (package.kind() == PackageKind::path) {
        return file_url(local_folder(package, sources));
    }
    const bool has_url = package.is_conda() || package.url;
    return has_url && package.kind() != PackageKind::git ? sources.public_url(file_request(package))
                                                         : "";
}

/// The section's packages and then its libm, out of the `stored` files and the recipes' wheels.
std::vector<StoredPackage> section_packages(const LockedTarget& target,
                                            const std::vector<StoredPackage>& stored,
                                            const std::vector<BuildRecipe>& recipes,
                                            const PackageSupply& supply, Building building) {
    std::map<std::string, const StoredPackage*> by_entry;
    for (const StoredPackage& file : stored) {
        by_entry[entry_name(*file.locked)] = &file;
    }
    std::vector<StoredPackage> packages;
    auto next_recipe = recipes.begin();
    for (const LockedPackage& package : target.packages) {
        StoredPackage found;
        if (!package.is_source()) {
            found = *by_entry.at(entry_name(package));
        } else if (const BuildRecipe& recipe = *next_recipe++;
                   building == Building::intended || is_built(recipe, supply.cache)) {
            found = store_built_package(recipe, supply);
        }
        if (found.contents) {
            found.locked = &package;
            found.url = recorded_url(target, package, supply.sources);
            packages.push_back(std::move(found));
        }
    }
    if (target.libm && by_entry.at(entry_name(*target.libm))->contents) {
        packages.push_back(*by_entry.at(entry_name(*target.libm)));
    }
    return packages;
}

/// `section` is the `project` itself or one of its build environments, in which a source package
/// is thus the very build that the project has.
SuppliedPackages supply_section(const LockedTarget& project, const LockedTarget& section,
                                const PackageSupply& supply) {
    const auto [recipes, files] = section_needs(project, section, supply, Building::intended);
    SuppliedPackages result = store_packages(files, section.spec.name, supply);
    result.packages =
        section_packages(section, result.packages, recipes, supply, Building::intended);
    for (const BuildRecipe& recipe : recipes) {
        const StoredPackage& wheel =
            *std::ranges::find(result.packages, &recipe.package, &StoredPackage::locked);
        require_no_lfs_pointers(wheel, project, recipe.package);
        require_locked_metadata(recipe, wheel, result.packages);
        require_libraries(recipe, linked_libraries(recipe, supply), result.packages,
                          supply.reporter);
    }
    return result;
}

void keep_from_sharing(StoredPackage& package) {
    auto contents = std::make_shared<PackageContents>(*package.contents);
    for (StoredFile& file : contents->files) {
        file.use = file.use == StoredFile::Use::link ? StoredFile::Use::copy : file.use;
    }
    package.contents = std::move(contents);
}

/// The packages whose files lie in the cache's store, where another process may remove them.
std::vector<const LockedPackage*> held_by_cache(const std::vector<StoredPackage>& packages,
                                                const Cache& cache) {
    std::vector<const LockedPackage*> held;
    for (const StoredPackage& package : packages) {
        if (rest_below(package.folder.native(), cache.store().native())) {
            held.push_back(package.locked);
        }
    }
    return distinct_files(std::move(held));
}

bool has_lost_any(const Cache& cache, const std::vector<const LockedPackage*>& held) {
    return !uncached_files(cache.with_shared({}), held).empty();
}

bool share_a_file_system(const fs::path& one, const fs::path& other) {
    struct stat first{};
    struct stat second{};
    return ::stat(one.c_str(), &first) == 0 && ::stat(other.c_str(), &second) == 0 &&
           first.st_dev == second.st_dev;
}

TreeSummary fill_from(const std::function<SuppliedPackages()>& get_packages,
                      const TreeRequest& request, const fs::path& destination, LinkMode link_mode,
                      const PackageSupply& supply) {
    constexpr int max_attempts = 3;
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
    for (int attempt = 1;; ++attempt) {
        SuppliedPackages supplied = get_packages();
        downloaded_packages += supplied.downloaded_packages;
        downloaded_bytes += supplied.downloaded_bytes;
        const auto held = held_by_cache(supplied.packages, supply.cache);
        try {
            TreeSummary summary =
                fill_tree(request, std::move(supplied.packages), destination, link_mode, supply);
            summary.downloaded_packages = downloaded_packages;
            summary.downloaded_bytes = downloaded_bytes;
            return summary;
        } catch (const Error& error) {
            // Nothing locks the store while it is read, so a prune or a repair can get in between.
            const bool lost_file =
                error.code() == ErrorCode::not_found || error.code() == ErrorCode::io;
            if (!lost_file || attempt == max_attempts || !has_lost_any(supply.cache, held)) {
                throw;
            }
            supply.reporter.note("the cache changed during the install; starting again");
            clear_tree(destination);
        }
    }
}

} // namespace

SuppliedPackages supply_packages(const LockedTarget& target, const PackageSupply& supply) {
    return supply_section(target, target, supply);
}

std::vector<StoredPackage> packages_at_hand(const LockedTarget& target,
                                            const PackageSupply& supply) {
    const auto [recipes, files] = section_needs(target, target, supply, Building::not_intended);
    std::vector<StoredPackage> stored = load_packages(supply.cache, files);
    peek_at_shared_entries(supply.cache, stored);
    return section_packages(target, stored, recipes, supply, Building::not_intended);
}

std::vector<LockedPackage> files_to_fetch(const LockedTarget& target, const PackageSupply& supply) {
    const PackageNeeds needs = section_needs(target, target, supply, Building::not_intended);
    return transformed(uncached_files(supply.cache, needs.files),
                       [](const LockedPackage* package) { return *package; });
}

TreeSummary build_tree(const TreeRequest& request, const fs::path& destination, LinkMode link_mode,
                       const PackageSupply& supply) {
    // Where the tree cannot link to the cache, a copy there of what a shared cache has would only
    // fill the user's quota.
    PackageSupply nearby = supply;
    if (!share_a_file_system(destination, supply.cache.root())) {
        nearby.passing_cache = destination / passing_cache_name;
    }
    return fill_from([&] { return supply_packages(request.target, nearby); }, request, destination,
                     link_mode, supply);
}

void build_tools_tree(const BuildRecipe& recipe, const fs::path& prefix, LinkMode lent_mode,
                      const PackageSupply& supply) {
    const LockedTarget section = recipe.environment();
    check_out_editables(section, supply);
    const auto get_packages = [&] {
        SuppliedPackages supplied = supply_section(recipe.target, section, supply);
        for (StoredPackage& package : supplied.packages) {
            if (contains(recipe.package.build_packages(), *package.locked)) {
                keep_from_sharing(package);
            }
        }
        return supplied;
    };
    fill_from(get_packages,
              {section, prefix, {.system_python = recipe.system_python, .choices = supply.choices}},
              prefix, recipe.lent.empty() ? LinkMode::copy : lent_mode, supply);
}

} // namespace lockstep
