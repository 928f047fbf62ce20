#pragma once

#include "base/io/files.hpp"
#include "base/reporter.hpp"

#include <memory>

namespace lockstep {

/// Excludes other threads, processes and hosts until it is destroyed. A dead holder blocks nobody.
///
/// It is an `flock` on a file, which is made with its folders and left in place. Where `flock`
/// fails or may not reach other hosts (NFS, Lustre, BeeGFS), the holder also keeps a claim in the
/// folder `<path>.claim`. A claim is void once its process has ended or, for another host's, once
/// it has gone 30 seconds without being renewed.
class FileLock {
public:
    /// Waits, and says so if that takes a while. An interrupt ends the wait.
    static FileLock acquire(const fs::path& path, Reporter& reporter);
    /// Nothing if somebody holds the lock.
    static std::optional<FileLock> try_acquire(const fs::path& path);

    FileLock(FileLock&& other) noexcept;
    FileLock& operator=(FileLock&& other) noexcept;
    ~FileLock();

    /// Releases the lock and deletes its file, which is safe while others wait for it.
    void release_and_remove();

private:
    struct State;
    explicit FileLock(std::unique_ptr<State> state);

    std::unique_ptr<State> state_;
};

} // namespace lockstep
