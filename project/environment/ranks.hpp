#pragma once

#include "base/diagnostic.hpp"
#include "base/variables.hpp"
#include "lockfiles/lock/package.hpp"

namespace lockstep {

struct RankVariables {
    Variables variables; ///< all of the program's
    /// What torch.distributed will miss. Only rank 0 tells it.
    std::optional<Diagnostic> gap{};
};

/// Inside an `srun` or `mpiexec` of several tasks, adds those of torch's rank variables that the
/// user has not set. A `command` that starts ranks itself, such as `torchrun`, gets none. Where one
/// of the `packages` would act on them unasked, they wait for the user's own `WORLD_SIZE`.
RankVariables with_rank_variables(Variables variables, const std::vector<std::string>& command,
                                  const std::vector<LockedPackage>& packages);

} // namespace lockstep
