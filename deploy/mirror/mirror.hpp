#pragma once

#include "deploy/supply/needed.hpp"

namespace lockstep::deploy {

/// The index of all Python packages in a mirror, whatever their source, for pip and uv.
inline constexpr std::string_view mirror_index = "simple";

/// Whether that index lists the package. It lists no git commit, and no archive of another name.
bool is_in_mirror_index(const LockedPackage& package);

struct MirrorSummary {
    /// Each name that `--mirror` takes, and its path in the mirror.
    std::map<std::string, std::string> sources;
    std::size_t files = 0; ///< that these targets need
    std::uint64_t bytes = 0;
    std::size_t downloaded_files = 0; ///< or, in a dry run, those to download
    std::uint64_t downloaded_bytes = 0;
    std::size_t other_files = 0;       ///< from earlier runs
    std::vector<std::string> left_out; ///< packages that no mirror can stand in for
};

/// Adds every file of the targets and of their build environments to the mirror in `folder`, and
/// checks those that are there. A page changes only once all the files that it names are whole.
/// There must be a target.
MirrorSummary write_mirror(const fs::path& folder, const std::vector<SuppliedTarget>& targets,
                           bool dry_run);

} // namespace lockstep::deploy
