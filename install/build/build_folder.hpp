#pragma once

#include "base/os/file_lock.hpp"
#include "install/store/maintenance.hpp"

namespace lockstep {

/// A new folder for one build, removed with it. Its path has the same length wherever the cache
/// is, so that paths which end up in binaries move none of their other bytes.
class BuildFolder {
public:
    BuildFolder(const fs::path& cache_dir, Reporter& reporter);
    BuildFolder(const BuildFolder&) = delete;
    BuildFolder& operator=(const BuildFolder&) = delete;
    ~BuildFolder();

    const fs::path& path() const { return path_; }

private:
    fs::path top_;
    FileLock lock_;
    fs::path path_;
};

fs::path build_logs_folder(const fs::path& cache_dir);

/// What git repositories, logs and build folders take. Sources and wheels are in the store.
StoreUsage build_files_usage(const fs::path& cache_dir);

/// Removes the cache's git repositories that are not in use, the folders of killed builds, and the
/// logs unless a build is running. Gives what they took.
StoreUsage prune_build_files(const fs::path& cache_dir, StoreChange change);

} // namespace lockstep
