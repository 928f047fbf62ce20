#pragma once

#include "deploy/supply/needed.hpp"

namespace lockstep::deploy {

/// A pack is a plain tar archive. If it carries the program, `tar -xf PACK lockstep` unpacks a
/// folder in which this one runs on any Linux of its architecture.
inline constexpr std::string_view packed_program = "lockstep/bin/lockstep";

struct PackSummary {
    Sha256 sha256;
    std::uint64_t bytes = 0;
    std::size_t packages = 0;
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
};

/// A file of this machine that a pack holds besides its packages.
struct PackExtra {
    std::string name;
    fs::path file;
};

/// Writes one reproducible file with these sections and all that they need, atomically. There must
/// be a target. Files are taken from the cache's archives and from earlier packs before they are
/// downloaded. With the program, throws Error if it could run on the machines of no target.
/// A dry run downloads nothing, and gives no hash.
PackSummary write_pack(const fs::path& out, const std::vector<SuppliedTarget>& targets,
                       bool with_program, bool dry_run = false,
                       const std::vector<PackExtra>& extras = {});

} // namespace lockstep::deploy
