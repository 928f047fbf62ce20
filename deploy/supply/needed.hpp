#pragma once

#include "install/store/supply.hpp"

namespace lockstep::deploy {

/// A section, and where its packages come from.
struct SuppliedTarget {
    const LockedTarget& target;
    PackageSupply supply;
};

/// A file or a local folder, with a target that needs it.
struct NeededPackage {
    const LockedPackage* package = nullptr;
    const SuppliedTarget* owner = nullptr;

    /// Only for one of `NeededPackages::files`.
    const LockedFile& file() const { return *package->file(); }
};

struct NeededPackages {
    std::vector<NeededPackage> files;   ///< each hash once, sorted by it
    std::vector<NeededPackage> folders; ///< each `url` once, sorted by it
};

/// All that the sections pin, build environments included.
NeededPackages needed_packages(const std::vector<SuppliedTarget>& targets);
std::uint64_t total_size(const std::vector<NeededPackage>& files);
std::vector<NeededPackage> sorted_by_name(std::vector<NeededPackage> files);

/// A local folder's `url` without its fragment.
std::string folder_key(const std::string& url);
std::string folder_key(const LockedPackage& folder);

/// Throws one Error that lists all of `files` that are to be fetched offline and lie on no disk of
/// this machine. `lacking` is such as "the cache".
void require_reachable(const std::vector<NeededPackage>& files, std::string_view lacking,
                       const std::string& hint);

} // namespace lockstep::deploy
