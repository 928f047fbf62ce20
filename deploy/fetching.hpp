#pragma once

#include "deploy/supply/needed.hpp"

namespace lockstep::deploy {

/// Which files the cache also keeps as they were downloaded, which is what a pack is made of.
enum class Archives {
    none,
    downloaded, ///< those that have to be downloaded anyway
    all,
    only, ///< all, and nothing is unpacked
};

struct FetchSummary {
    std::size_t packages = 0;
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
    std::uint64_t archive_bytes = 0; ///< of these packages' archives that the cache then keeps
};

/// Brings all that installing these sections needs into the cache, sources and build environments
/// included, for any platform and without running any of it. There must be a target. Offline,
/// throws one Error that lists every missing file.
/// A dry run downloads and writes nothing, and leaves `archive_bytes` at 0.
FetchSummary fetch_targets(const std::vector<SuppliedTarget>& targets, Archives archives,
                           bool dry_run);

} // namespace lockstep::deploy
