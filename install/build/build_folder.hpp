#pragma once

#include "base/os/file_lock.hpp"
#include "cache/cache.hpp"

namespace lockstep {

/// A new folder for one build, removed with it. Its path has the same length wherever the cache
/// is, so that paths which end up in binaries move none of their other bytes.
class BuildFolder {
public:
    BuildFolder(const Cache& cache, Reporter& reporter);
    BuildFolder(const BuildFolder&) = delete;
    BuildFolder& operator=(const BuildFolder&) = delete;
    ~BuildFolder();

    const fs::path& path() const { return path_; }

private:
    fs::path top_;
    FileLock lock_;
    fs::path path_;
};

} // namespace lockstep
