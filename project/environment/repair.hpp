#pragma once

#include "install/store/maintenance.hpp"
#include "install/tree/verify.hpp"
#include "project/environment/sync.hpp"

namespace lockstep {

/// Hashes the environment at a prefix or in a generation's folder. Throws Error if there is none.
TreeReport verify_environment(const Prefix& prefix, Reporter& reporter);

/// installed_prefix, with a warning if the project's lock has changed since it was installed.
Prefix prefix_to_verify(const fs::path& given, const Session& session);

struct RepairOutcome {
    std::vector<DamagedPackage> evicted; ///< from the cache

    std::vector<fs::path> also_damaged; ///< other prefixes, reached through hard links
};

/// Makes an environment, and its packages in the cache, what its own lock says they are. Where
/// lockstep's own files in it are lost too, the lock of the project around it stands in.
/// `problems` are those that verify_environment found. `pack` may be empty.
RepairOutcome repair_environment(const Prefix& prefix, const std::vector<TreeProblem>& problems,
                                 const fs::path& pack, const Session& session);

struct EditOptions {
    std::vector<std::string> packages;
    fs::path prefix;
    bool undo = false;
    fs::path pack; ///< from which `undo` takes the packages; may be empty
};

struct EditOutcome {
    fs::path prefix;
    std::set<std::string> named;     ///< the packages that the names mean
    std::set<std::string> changed;   ///< those of them that were opened, or restored
    std::set<std::string> edited;    ///< all that are now open for editing
    std::vector<std::string> places; ///< where the opened packages' code lies
};

/// `lockstep edit`: gives the environment its own copy of packages, or puts the locked files back.
EditOutcome edit_packages(const EditOptions& options, const Session& session);

} // namespace lockstep
