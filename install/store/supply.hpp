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
};

struct SuppliedPackages {
    std::vector<StoredPackage> packages; ///< in the lock's order
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
};

/// Brings every package of a section into the store, fetching those that it lacks or holds damaged.
/// Works for a section of any platform. Offline, throws one Error that lists all that are missing.
SuppliedPackages supply_packages(const LockedTarget& target, const PackageSupply& supply);

FileRequest file_request(const LockedPackage& package);

} // namespace lockstep
