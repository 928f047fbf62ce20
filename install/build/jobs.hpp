#pragma once

#include "base/io/files.hpp"

namespace lockstep {

/// The bytes that this process may use: the least of what the machine has available and the limits
/// of its control groups, of either version. `root` is where `/proc` and `/sys` are looked for.
std::optional<std::uint64_t> usable_memory(const fs::path& root = "/");

/// A job for each core, but no more than fit the memory, and at least one.
std::size_t fitting_jobs(std::size_t cores, std::optional<std::uint64_t> memory,
                         std::uint64_t memory_per_job);

} // namespace lockstep
