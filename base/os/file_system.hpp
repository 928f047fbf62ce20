#pragma once

// What only some file systems, or only Linux, can do.

#include "base/io/files.hpp"

namespace lockstep {

/// Such as `ext4` or `lustre`: of `path` or, if that is absent, of the nearest folder above it.
std::string file_system_type(const fs::path& path);

/// Whether that is one which a cluster's nodes share, so that each lookup may wait for a server.
/// FUSE counts, since several such systems are mounted through it.
bool is_shared_file_system(const fs::path& path);

/// Whether what is written there takes the machine's memory.
bool is_in_memory(const fs::path& path);
/// Whether it is mounted so that no program or library can be loaded from it.
bool forbids_programs(const fs::path& path);

/// Whether the file's system can be mounted so that `flock` succeeds, yet excludes only this host's
/// processes.
bool may_lock_locally(const File& file);

/// Makes `to` share the blocks of `from`. False, with `errno` set, if that fails.
bool try_reflink(const Descriptor& from, const Descriptor& to);

/// Swaps two paths, such as a folder and a symlink, in one step. NFS and old kernels cannot.
bool try_exchange(const fs::path& one, const fs::path& other);

/// Writes the whole file system of `folder` to the disk, which costs far less than a flush for each
/// file of a tree.
void flush_file_system(const fs::path& folder);

struct Space {
    std::uint64_t bytes = 0;
    std::uint64_t inodes = 0;
};

/// Throws Error, with what is needed and what is free, if the file system of `folder` is known to
/// lack room. `work` is such as "installing". Quotas show only once a write fails.
void require_space(const fs::path& folder, Space needed, const std::string& work,
                   const std::string& hint);

} // namespace lockstep
