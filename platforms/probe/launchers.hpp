#pragma once

#include "base/variables.hpp"

#include <cstdint>

namespace lockstep {

/// One of the processes that `srun` or `mpiexec` has started together.
struct LaunchedTask {
    std::uint64_t rank = 0;
    std::optional<std::uint64_t> count; ///< of all tasks, if the launcher tells it
    std::optional<std::uint64_t> local_rank;
    std::optional<std::uint64_t> local_count;
    std::string first_host; ///< where rank 0 runs; empty if that is not known
    /// The same in all the tasks. It differs between the steps of a job, and between jobs.
    std::uint64_t launch = 0;
};

/// This process as the innermost launcher sees it: Open MPI, Hydra, a Slurm step or PALS. Nothing
/// outside them, in a batch script's own process and in a step that has a terminal.
std::optional<LaunchedTask> launched_task(const Variables& variables);

} // namespace lockstep
