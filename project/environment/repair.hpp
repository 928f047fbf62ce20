#pragma once

#include "install/tree/verify.hpp"
#include "project/environment/sync.hpp"

namespace lockstep {

struct VerifyOptions {
    fs::path prefix;
    bool repair = false;
    fs::path pack; ///< from which a repair takes the packages; may be empty
};

struct VerifyOutcome {
    fs::path prefix;
    TreeReport report; ///< of the environment as it is left
    std::vector<TreeProblem> repaired;
};

/// `lockstep verify`: hashes the environment, and tells `on_found` its problems before any repair.
/// A repair makes it, and its packages in the cache, what its own lock says they are. Where
/// lockstep's own files in it are lost too, the lock of the project around it stands in.
VerifyOutcome
verify_environment(const VerifyOptions& options, const Session& session,
                   const std::function<void(const std::vector<TreeProblem>&)>& on_found);

struct EditOptions {
    std::vector<std::string> packages;
    fs::path prefix;
    bool undo = false;
    fs::path pack; ///< from which `undo` takes the packages; may be empty
};

struct EditOutcome {
    fs::path prefix;
    std::set<std::string> edited;    ///< all packages that are now open for editing
    std::vector<std::string> places; ///< where the opened packages' code lies
};

/// `lockstep edit`: gives the environment its own copy of packages, or puts the locked files back.
EditOutcome edit_packages(const EditOptions& options, const Session& session);

} // namespace lockstep
