#pragma once

#include "fetch/fetcher.hpp"
#include "install/plan/request.hpp"

namespace lockstep {

class Project;
struct LockOutcome;
struct SyncOutcome;

/// What one command runs with: the settings that all commands share, and the services that follow
/// from them. Every workflow takes it.
class Session {
public:
    /// Turns on what `LOCKSTEP_OFFLINE` and `LOCKSTEP_NO_BUILD` ask for.
    Session(Variables environment, Reporter& listener);

    Variables variables;
    Reporter& reporter;
    std::vector<std::string> named_targets; ///< each `--target`, as typed
    std::vector<std::string> mirrors;       ///< each `NAME=URL`
    fs::path named_project;                 ///< `--project`, as typed
    bool offline = false;
    bool no_config = false;
    bool refresh = false;
    bool no_build = false; ///< fail rather than run a source package's code
    bool dry_run = false;

    // A workflow tells of its steps through these, as each ends.
    std::function<void(const std::string&)> on_step = [](const auto&) {};
    std::function<void(const LockOutcome&)> on_lock = [](const auto&) {};
    std::function<void(const SyncOutcome&)> on_sync = [](const auto&) {};
    /// A secret has been added to `variables`.
    std::function<void()> on_secret = [] {};

    /// The last `--target`, or "".
    std::string named_target() const { return named_targets.empty() ? "" : named_targets.back(); }
    /// The last `--target`, else `LOCKSTEP_TARGET`, else "".
    std::string target() const;
    /// For commands that take several: all of those, split at commas.
    std::vector<std::string> targets() const;

    /// Where the search for the project starts: `--project`, else the current folder. Absolute, and
    /// without symlinks.
    fs::path start_folder() const;
    /// The project at or above that folder. Throws Error if there is none.
    Project project() const;
    /// The same for a command that can do without one. Throws Error if `--project` names a folder
    /// with neither a project nor environments from a pack.
    std::optional<Project> try_project() const;
    /// That project, else the start folder itself.
    Project project_or_here() const;

    // These two read variables and configuration files, and throw Error for a bad setting.
    /// The folder for every project's environments, if one is set. It need not exist.
    std::optional<fs::path> envs_dir() const;
    /// This user's cache, which knows the shared ones.
    Cache cache() const;

    FetchSettings fetch_settings() const;
    /// Made on first use, which must not be on a worker thread. Later changes to the settings do
    /// not reach it.
    Fetcher& fetcher() const;
    /// A target's sources, with the logins in its addresses. A locked target has none, so they are
    /// taken from the project's manifest, if there is a valid one.
    PackageSources& sources(const TargetSpec& spec, const fs::path& project_dir) const;
    PackageSupply supply(PackageSources& sources,
                         const std::optional<SystemPython>& system_python = {}) const;
    /// Ends the fetcher's work, if there is one, so that the process can leave without destructors.
    void close() const;

private:
    mutable std::unique_ptr<Fetcher> fetcher_;
};

} // namespace lockstep
