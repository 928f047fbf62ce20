#pragma once

#include "cache/upkeep.hpp"
#include "deploy/pack/pack.hpp"

namespace lockstep::slurm {

// The cache keeps the newest pack of each project and target. Each job holds it by a hard link of
// its own, so that a newer lock cannot take it from a job in the queue.

/// A new name to hold a pack by.
fs::path held_pack_name(const Cache& cache);

struct HeldPack {
    std::uint64_t bytes = 0;
    bool reused = false;
};

/// Makes `name` the target's pack, which is written unless the last one is still right.
HeldPack hold_pack(const fs::path& name, const fs::path& project_dir,
                   const deploy::SuppliedTarget& target, bool with_program);

/// Removes the packs that no job holds.
CacheUsage prune_job_packs(const Cache& cache, CacheChange change);

/// Does nothing for a name that held_pack_name cannot have given.
void release_pack(const fs::path& name);

} // namespace lockstep::slurm
