#pragma once

#include "lockfiles/manifest/literal_secrets.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// What `submit` asks Slurm for: `[slurm]`, overlaid by `[targets.NAME.slurm]`. It is no part of
/// a lock. Whatever is empty or 0 is left to Slurm.
struct JobSettings {
    std::string account;
    std::string partition;
    std::string time;
    std::string gpus; ///< per node: a count, or `TYPE:COUNT`
    std::uint64_t nodes = 0;
    std::string scratch; ///< node-local storage, with variables unexpanded
    std::string program; ///< a lockstep that runs on the nodes, with variables unexpanded
    std::vector<std::string> options; ///< further arguments for sbatch
};

/// `layout` and `stage`, where the manifest gives them. They are no part of a lock.
struct PlacementSettings {
    std::optional<bool> is_single_file{};
    std::optional<bool> stages{};
};

struct Manifest {
    std::vector<TargetSpec> targets;           ///< sorted by name, and never empty
    TargetSpec shared;                         ///< the top-level settings alone
    std::map<std::string, JobSettings> jobs{}; ///< by target
    std::vector<LiteralSecret> secrets{};      ///< what keeps it from being locked
    /// The targets with `pip-sources = "ignore"`, which is no part of a lock.
    std::set<std::string> ignoring_pip_sources{};
    std::map<std::string, PlacementSettings> placements{}; ///< by target

    /// Null if there is no such target.
    const TargetSpec* find(std::string_view name) const;
};

/// Reads a manifest as saved by any editor, and as a pyproject.toml if `file` has that name. Throws
/// Error with `file` and the line.
Manifest parse_manifest(std::string_view bytes, const std::string& file);

} // namespace lockstep
