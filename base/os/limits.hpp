#pragma once

#include "base/error.hpp"
#include "base/io/files.hpp"

#include <vector>

/// What the system lets this process use. Each `root` is where `/proc` and `/sys` are looked for.
namespace lockstep {

/// The folders of the process's control group for `controller`, of either version, and of all
/// groups above it: a batch system limits the job, above the group of each of its steps.
std::vector<fs::path> control_groups(std::string_view controller, const fs::path& root = "/");

/// The text of a file of the kernel's, or "" if it cannot be read.
std::string kernel_text(const fs::path& file);

/// The cores' worth of time that control groups allow, rounded up.
std::optional<std::uint64_t> cpu_quota(const fs::path& root = "/");

/// `ulimit -u`: the user's processes and threads together. Root has no such limit.
std::optional<std::uint64_t> process_limit();
/// How much of that limit is surely left. May take a system call for each process of the machine.
std::optional<std::uint64_t> process_room();
/// The lesser of `ulimit -v` and `ulimit -d`, in bytes.
std::optional<std::uint64_t> memory_limit();

/// The bytes that this process may use: the least of what the machine has available and the limits
/// of its control groups, of either version.
std::optional<std::uint64_t> usable_memory(const fs::path& root = "/");
/// A job for each core, but no more than fit the memory, and at least one.
std::size_t fitting_jobs(std::size_t cores, std::optional<std::uint64_t> memory,
                         std::uint64_t memory_per_job);

/// Says which limit was reached, and how to lift it.
Error shortage_failure(Shortage shortage);

/// The shortage that the words of the system, a library or another program complain of.
std::optional<Shortage> shortage_in(std::string_view complaint);

/// `failure` with the limit as its last cause, and the limit's code and hint in place of its own.
Error blamed_on(const Error& failure, Shortage shortage);

} // namespace lockstep
