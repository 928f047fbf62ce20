#pragma once

#include "install/store/contents.hpp"
#include "install/tree.hpp"

#include <memory>
#include <vector>

namespace lockstep {

/// A locked package that is whole in the store.
struct StoredPackage {
    const LockedPackage* locked = nullptr;
    fs::path folder; ///< holds its files
    std::shared_ptr<const PackageContents> contents;
    std::string url; ///< without mirrors or credentials; may be empty
    bool editable = false;

    /// Its name in the store, which tells apart two builds of one source.
    std::string entry() const { return folder.parent_path().filename().string(); }
};

struct SuppliedPackages {
    std::vector<StoredPackage> packages; ///< in the lock's order
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
};

/// Brings every package of a section into the store, fetching those that it lacks or holds damaged.
/// A source package comes as the wheel built of it; without one, a section of any platform works.
/// Offline, throws one Error that lists all files that are missing, those for builds included.
SuppliedPackages supply_packages(const LockedTarget& target, const PackageSupply& supply);

/// Every file that a section pins, each once: its packages, their sources, and the packages of all
/// build environments. Local folders have no file.
std::vector<const LockedPackage*> locked_files(const LockedTarget& target);

/// Brings all of locked_files into the cache and builds nothing, so that a later install needs no
/// network. Works for a section of any platform. Gives only the counts.
SuppliedPackages cache_locked_files(const LockedTarget& target, const PackageSupply& supply);

FileRequest file_request(const LockedPackage& package);

} // namespace lockstep
