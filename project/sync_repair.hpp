#pragma once

#include "install/store/maintenance.hpp"
#include "install/tree/verify.hpp"
#include "project/sync.hpp"

namespace lockstep {

/// Hashes the environment at a prefix or in a generation's folder. Throws Error if there is none.
TreeReport verify_environment(const Prefix& prefix, Reporter& reporter);

/// Whether the project's lock has changed for the environment's target since it was installed.
bool lags_behind(const Project& project, const Prefix& prefix);

struct RepairOutcome {
    std::vector<DamagedPackage> evicted; ///< from the cache
    InstallOutcome install;
    std::vector<fs::path> also_damaged; ///< other prefixes, reached through hard links
};

/// Makes an environment, and its packages in the cache, what its own lock says they are. Where
/// lockstep's own files in it are lost too, the lock of the project around it stands in.
/// `problems` are those that verify_environment found.
RepairOutcome repair_environment(const Prefix& prefix, const std::vector<TreeProblem>& problems,
                                 const Session& session, Delivery* delivery = nullptr);

/// Installs the environment again with these edited packages as they are locked.
void end_edits(const Prefix& prefix, const std::set<std::string>& packages, const Session& session,
               Delivery* delivery = nullptr);

} // namespace lockstep
