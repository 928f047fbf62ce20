#pragma once

#include "base/json.hpp"
#include "platforms/probe/accelerators.hpp"
#include "platforms/probe/host.hpp"
#include "platforms/probe/processor.hpp"

namespace lockstep {

struct SlurmJob {
    std::string id;
    std::string cluster;
    std::string partition;
    std::string nodes;
};

struct FileSystem {
    std::string role; ///< what lockstep keeps there, such as `cache`
    std::filesystem::path path;
    std::string type; ///< such as `lustre`; empty if unknown
};

/// All that `probe` tells of a machine. Only `facts` ever decides anything.
struct HostReport {
    TargetFacts facts;
    std::string described_by; ///< the file that the facts come from; all else is then empty

    std::string host_name;
    std::string system; ///< the distribution
    std::string kernel;
    Processor processor;
    std::size_t cores = 0; ///< those that this process may use
    Accelerators accelerators;
    bool has_slurm = false;
    std::optional<SlurmJob> job;
    std::vector<FileSystem> file_systems;

    /// Fills in the type of each of `places`.
    static HostReport of(const HostProbe& host, std::vector<FileSystem> places);
    Json to_json() const;
};

} // namespace lockstep
