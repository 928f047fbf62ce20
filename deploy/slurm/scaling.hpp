#pragma once

#include "base/json.hpp"

namespace lockstep::slurm {

/// Training on some number of nodes.
struct ScalingRun {
    struct NodeTimes {
        std::string name;
        double step_seconds = 0;
        double compute_seconds = 0; ///< the part of a step before gradients are exchanged
        std::string weights;        ///< their SHA-256 at the end
        std::string transport{};    ///< what it exchanged them over; empty if that is not known
    };
    /// The median times of summing one number, and a large tensor, over the nodes.
    struct AllReduce {
        double latency_seconds = 0;
        double seconds = 0;
        double bytes = 0; ///< of that tensor
    };
    std::vector<NodeTimes> nodes; ///< never empty
    double loss = 0;
    std::optional<AllReduce> all_reduce; ///< the slowest node's; nothing for one node

    /// What each node sends a second in a ring, which NCCL's own tests call bus bandwidth.
    double bus_bytes_per_second() const;
    /// The nodes' transports, each once.
    std::vector<std::string> transports() const;
    double step_seconds() const;
    /// The one that computes longest, for which the others wait.
    const NodeTimes& slowest() const;
    /// Its time over the median of the others', or 1.
    double slowest_ratio() const;
    /// Whether all ended with the same bits.
    bool weights_agree() const;
};

struct Scaling {
    std::string backend;
    std::vector<ScalingRun> runs; ///< by rising count, and never empty
};

/// Each count up to 8, then doubles, and `nodes` itself.
std::vector<std::uint64_t> scaling_counts(std::uint64_t nodes);

/// Reads what scaling.py writes. Throws Error for anything but a whole report of a known version.
Scaling parse_scaling(std::string_view text);
Json scaling_json(const Scaling& scaling);

} // namespace lockstep::slurm
