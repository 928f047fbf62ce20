#pragma once

#include "base/io/files.hpp"
#include "lockfiles/lock/lock.hpp"
#include "lockfiles/manifest/manifest.hpp"

namespace lockstep {

/// The folder that holds a manifest, a lock or both.
class Project {
public:
    explicit Project(fs::path directory) : directory_(std::move(directory)) {}

    /// The nearest folder at or above `start` with a manifest or a lock.
    static std::optional<Project> try_find(const fs::path& start);
    /// The same, but throws Error if there is none.
    static Project find(const fs::path& start);

    const fs::path& directory() const { return directory_; }
    fs::path manifest_path() const { return directory_ / "lockstep.toml"; }
    fs::path lock_path() const { return directory_ / "lockstep.lock"; }

    // Each throws Error if the file is absent or invalid.
    Manifest read_manifest() const;
    Lock read_lock() const;
    /// Nothing if there is no lock.
    std::optional<Lock> read_lock_if_present() const;

private:
    fs::path directory_;
};

} // namespace lockstep
