#pragma once

#include "project/project.hpp"
#include "project/session.hpp"

namespace lockstep {

/// What this machine offers for reading source packages and running their code.
struct BuildHost {
    Cache cache;
    Variables variables;
    bool offline = false;
    bool no_build = false; ///< fail rather than run a package's code
    std::string python{};  ///< for `interpreter = "system"`; empty to search PATH
};

inline BuildHost build_host(const Session& session) {
    return {session.cache(), session.variables, session.offline, session.no_build};
}

struct LockOptions {
    BuildHost host;
    std::string target; ///< the only target to solve; empty for all
    bool upgrade = false;
    std::vector<std::string> upgrade_packages;
};

struct LockOutcome {
    std::optional<Lock> previous;
    Lock lock;
    std::vector<std::string> solved; ///< the targets that were solved, not copied
    bool changed = false;
};

/// Works out the lock for a manifest, and writes nothing. Fresh sections of the project's lock are
/// copied and the others solved. Throws one Error that names every target without a solution.
LockOutcome plan_lock(const Project& project, const Manifest& manifest, const LockOptions& options,
                      Fetcher& fetcher, Reporter& reporter);

/// Replaces the project's lock, atomically, if the outcome changed it.
void save_lock(const Project& project, const LockOutcome& outcome);

/// A phrase for each local folder of the section whose metadata is no longer what was locked.
std::vector<std::string> folder_changes(const Project& project, const LockedTarget& locked,
                                        const std::function<Fetcher&()>& fetcher);

/// Why the lock does not match the manifest, a phrase per reason. Empty when it is fresh.
/// `target` limits the check to one target unless it is empty. Nothing is fetched, and `fetcher`
/// is called only to find a local folder.
std::vector<std::string> staleness(const Project& project, const Manifest& manifest,
                                   const Lock& lock, const std::string& target,
                                   const std::function<Fetcher&()>& fetcher);
/// The same, without looking at local folders.
std::vector<std::string> staleness(const Manifest& manifest, const Lock& lock,
                                   const std::string& target);

} // namespace lockstep
