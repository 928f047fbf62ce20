#include "install/store/supply.hpp"

#include "base/lists.hpp"
#include "install/store/shared_entries.hpp"
#include "install/store/store.hpp"

#include <set>

namespace lockstep {

std::string entry_name(const LockedPackage& package) {
    const std::string member = package.is_conda() ? package.conda()->only_member : "";
    return package.file()->hash().hex() +
           (member.empty() ? "" : "-member-" + Sha256::of(member).hex().substr(0, 12));
}

std::vector<const LockedPackage*> distinct_files(std::vector<const LockedPackage*> packages) {
    std::set<std::string> seen;
    std::erase_if(packages, [&seen](const LockedPackage* package) {
        return package->file() == nullptr || !seen.insert(entry_name(*package)).second;
    });
    return packages;
}

std::vector<const LockedPackage*> locked_files(const LockedTarget& target) {
    return distinct_files(all_locked(target));
}

std::vector<StoredPackage> load_packages(const Cache& cache,
                                         const std::vector<const LockedPackage*>& files) {
    const Store store(cache);
    const auto names =
        transformed(files, [](const LockedPackage* package) { return entry_name(*package); });
    const std::vector<SharedContents> loaded = store.load(names);
    std::vector<StoredPackage> packages(files.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
        packages[i] = {files[i], store.files(names[i]), loaded[i]};
    }
    return packages;
}

std::vector<const LockedPackage*> uncached_files(const Cache& cache,
                                                 const std::vector<const LockedPackage*>& files) {
    std::vector<const LockedPackage*> missing;
    for (const StoredPackage& package : load_packages(cache, files)) {
        if (!package.contents && !is_in_shared_cache(cache, *package.locked)) {
            missing.push_back(package.locked);
        }
    }
    return missing;
}

std::vector<const LockedPackage*> uncached_packages(const Cache& cache,
                                                    const LockedTarget& target) {
    std::vector<const LockedPackage*> files;
    for (const LockedPackage& package : target.packages) {
        if (package.file() != nullptr) {
            files.push_back(&package);
        }
    }
    if (target.libm) {
        files.push_back(&*target.libm);
    }
    return uncached_files(cache, files);
}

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

} // namespace lockstep
