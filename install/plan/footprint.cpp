#include "install/plan/footprint.hpp"

#include "base/error.hpp"
#include "install/build/built_package.hpp"
#include "install/plan/file_plan.hpp"
#include "install/store/maintenance.hpp"
#include "install/store/store.hpp"
#include "install/tree/inventory.hpp"

#include <algorithm>

namespace lockstep {
namespace {

std::vector<StoredPackage> packages_at_hand(const LockedTarget& target,
                                            const PackageSupply& supply) {
    const Store store(supply.cache);
    const std::vector<std::string> names = entry_names(target.packages);
    std::vector<std::optional<PackageContents>> loaded = store.load(names);
    std::vector<StoredPackage> packages;
    for (std::size_t i = 0; i < names.size(); ++i) {
        const LockedPackage& package = target.packages[i];
        if (package.is_source()) {
            const BuildRecipe recipe = build_recipe(target, package, supply);
            if (!is_built(recipe, supply.cache)) {
                continue;
            }
            packages.push_back(store_built_package(recipe, supply));
        } else if (auto& contents = loaded[i]) {
            packages.push_back(
                {.locked = &package,
                 .folder = store.files(names[i]),
                 .contents = std::make_shared<PackageContents>(std::move(*contents))});
        } else {
            continue;
        }
        packages.back().url =
            package.kind() == PackageKind::path  ? supply.sources.locate(package.url.value())
            : package.kind() == PackageKind::git ? ""
                                                 : supply.sources.public_url(file_request(package));
    }
    return packages;
}

Footprint footprint_of_plan(const FilePlan& plan) {
    // The generation's folder, its inventory, outline, lock and record.
    constexpr std::uint64_t own_entries = 5;
    // The start-up hook's .pth file, its two folders, its modules and their bytecode.
    const std::uint64_t hook_entries = plan.layout.python.empty() ? 0 : 3 + 2 * hook_module_count;
    Footprint footprint{.inodes = own_entries + hook_entries + plan.folders.size()};
    std::uint64_t linked = 0;
    for (const PlannedFile& file : plan.files) {
        footprint.inodes += file.kind == PlannedFile::Kind::folder ? 0 : 1;
        if (file.kind == PlannedFile::Kind::rewritten &&
            file.source->use != StoredFile::Use::binary_prefix) {
            read_planned_file(plan.layout, plan.packages, file,
                              [&](std::string_view piece) { footprint.bytes += piece.size(); });
        } else {
            footprint.bytes += file.size();
        }
        linked += file.shareable ? 1 : 0;
    }
    footprint.own_inodes = footprint.inodes - linked;
    return footprint;
}

void add_needed_files(const LockedTarget& target, const std::vector<LockedPackage>& packages,
                      const PackageSupply& supply, std::vector<LockedPackage>& files) {
    for (const LockedPackage& package : packages) {
        if (package.is_source() && is_built(build_recipe(target, package, supply), supply.cache)) {
            continue;
        }
        if (package.kind() != PackageKind::path &&
            std::ranges::none_of(files, [&](const LockedPackage& known) {
                return known.file()->sha256 == package.file()->sha256;
            })) {
            files.push_back(package);
        }
        add_needed_files(target, package.build_packages(), supply, files);
    }
}

} // namespace

std::vector<LockedPackage> files_to_fetch(const LockedTarget& target, const PackageSupply& supply) {
    LockedTarget needed;
    add_needed_files(target, target.packages, supply, needed.packages);
    std::vector<LockedPackage> missing;
    for (const LockedPackage* package : uncached_packages(supply.cache, needed)) {
        missing.push_back(*package);
    }
    return missing;
}

Footprint footprint_of(const TreeRequest& request, const PackageSupply& supply) {
    const std::size_t total = request.target.packages.size();
    std::vector<StoredPackage> packages = packages_at_hand(request.target, supply);
    const std::size_t uncounted = total - packages.size();
    if (packages.empty() && total > 0) {
        return {.uncounted_packages = total};
    }
    try {
        Footprint footprint = footprint_of_plan(plan_files(request, std::move(packages)));
        footprint.uncounted_packages = uncounted;
        return footprint;
    } catch (const Error&) {
        if (uncounted == 0) {
            throw;
        }
        // The others cannot be placed without those that are missing, such as Python.
        return {.uncounted_packages = total};
    }
}

} // namespace lockstep
