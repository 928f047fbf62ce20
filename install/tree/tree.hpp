#pragma once

#include "install/plan/request.hpp"

namespace lockstep {

/// A folder in a tree's draft that may serve as `PackageSupply::passing_cache`. fill_tree removes
/// it.
inline constexpr const char* passing_cache_name = ".lockstep-passing";

enum class LinkMode { automatic, reflink, hardlink, copy };

/// `auto`, `reflink`, `hardlink` or `copy`.
std::string_view link_mode_name(LinkMode mode);
/// Any other name reads as `automatic`.
LinkMode link_mode_named(std::string_view name);

struct TreeSummary {
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
    LinkMode link_mode = LinkMode::automatic; ///< the one that was used
};

/// Fills the empty folder `destination` from packages that are in the store: their files, records,
/// entry points, bytecode and permitted link scripts. Link scripts may record where they run, so
/// they need `destination` to be the prefix. Leaves the counts of downloads at zero.
TreeSummary fill_tree(const TreeRequest& request, std::vector<StoredPackage> packages,
                      const fs::path& destination, LinkMode link_mode, const PackageSupply& supply);

/// Removes what fill_tree has put in a folder.
void clear_tree(const fs::path& tree);

} // namespace lockstep
