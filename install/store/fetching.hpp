#pragma once

#include "install/store/contents.hpp"
#include "install/tree.hpp"

namespace lockstep {

struct StoredArchives {
    std::vector<PackageContents> contents; ///< in the order asked for
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
};

/// Brings locked files into the store, unpacked, fetching those that it lacks or holds damaged.
/// Offline, throws one Error that lists all that are missing, and names `target` unless it is "".
StoredArchives store_packages(const std::vector<const LockedPackage*>& packages,
                              const std::string& target, const PackageSupply& supply);

} // namespace lockstep
