#pragma once

#include "base/io/files.hpp"

#include <cstdint>
#include <string>

namespace lockstep {

constexpr const char* cache_space_hint =
    "free some with `lockstep cache prune`, or set `LOCKSTEP_CACHE_DIR` to a folder with more room";

struct Space {
    std::uint64_t bytes = 0;
    std::uint64_t inodes = 0;
};

/// Throws Error, with what is needed and what is free, if the file system of `folder` is known to
/// lack room. `work` is such as "installing". Quotas show only once a write fails.
void require_space(const fs::path& folder, Space needed, const std::string& work,
                   const std::string& hint);

} // namespace lockstep
