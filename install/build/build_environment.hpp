#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/os/file_lock.hpp"
#include "install/build/build_system.hpp"
#include "install/build/recipe.hpp"

namespace lockstep {

/// A failure that the source's git history might mend.
class HistoryWanted : public Error {
public:
    explicit HistoryWanted(const Error& error) : Error(error) {}
};

/// A new folder for one build, removed with it. Its path has the same length wherever the cache
/// is, so that paths which end up in binaries move none of their other bytes.
class BuildFolder {
public:
    BuildFolder(const Cache& cache, Reporter& reporter);
    BuildFolder(const BuildFolder&) = delete;
    BuildFolder& operator=(const BuildFolder&) = delete;
    ~BuildFolder();

    const fs::path& path() const { return path_; }
    bool is_in_cache() const { return !fs::is_symlink(top_); }

private:
    fs::path top_;
    FileLock lock_;
    fs::path path_;
};

/// A build environment and a copy of the source, in which a backend's hooks are called.
class BuildEnvironment {
public:
    /// `purpose` names the log; the caller holds a lock on the recipe's key for that purpose.
    BuildEnvironment(const BuildRecipe& recipe, const PackageSupply& supply,
                     const std::string& purpose);

    /// Takes one step of backend_step.py in a new process, and gives its answer. Throws Error with
    /// the end of the log and the likely cause.
    Json step(const std::string& name);
    const BuildSystem& build_system() const { return system_; }
    const fs::path& log() const { return log_; }
    std::size_t jobs() const { return jobs_; }

private:
    void place_source();
    void set_plain_variables();
    void activate();
    std::string expanded(const std::string& text) const;
    [[noreturn]] void fail(int status) const;

    const BuildRecipe& recipe_;
    const PackageSupply& supply_;
    BuildFolder folder_;
    fs::path prefix_;
    fs::path log_;
    fs::path project_;
    BuildSystem system_;
    Variables variables_;
    Variables expandable_;
    std::size_t jobs_ = 1;
};

} // namespace lockstep
