#pragma once

#include "install/tree.hpp"

namespace lockstep::deploy {

/// A pack is a plain tar archive. If it carries the program, `tar -xf PACK lockstep` unpacks a
/// folder in which this one runs on any Linux of its architecture.
inline constexpr std::string_view packed_program = "lockstep/bin/lockstep";

struct PackedTarget {
    const LockedTarget& target;
    PackageSupply supply;
};

struct PackSummary {
    Sha256 sha256;
    std::uint64_t bytes = 0;
    std::size_t packages = 0;
};

/// Writes one reproducible file with these sections and all that they need, atomically.
PackSummary write_pack(const fs::path& out, const std::vector<PackedTarget>& targets,
                       bool with_program);

} // namespace lockstep::deploy
