#pragma once

#include "base/os/workers.hpp"
#include "install/store/supply.hpp"

namespace lockstep::deploy {

inline constexpr std::size_t downloads_at_once = 8;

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
std::vector<NeededPackage> sorted_by_name(std::vector<NeededPackage> files);

template <std::derived_from<NeededPackage> Needed>
std::uint64_t total_size(const std::vector<Needed>& files) {
    std::uint64_t bytes = 0;
    for (const NeededPackage& need : files) {
        bytes += need.file().size;
    }
    return bytes;
}

/// The files for which `is_wanted`, which may read the disk, holds. Asks on all cores.
template <typename Needed, typename Predicate>
std::vector<Needed> parallel_filter(std::vector<Needed> files, const Predicate& is_wanted) {
    parallel_for(files.size(), [&](std::size_t i) {
        files[i].package = is_wanted(files[i]) ? files[i].package : nullptr;
    });
    std::erase_if(files, [](const Needed& file) { return file.package == nullptr; });
    return files;
}

/// A local folder's `url` without its fragment.
std::string folder_key(const LockedPackage& folder);

/// Throws one Error that lists all of `files` that are to be fetched offline and lie on no disk of
/// this machine. `lacking` is such as "the cache".
void require_reachable(const std::vector<NeededPackage>& files, std::string_view lacking,
                       const std::string& hint);

} // namespace lockstep::deploy
