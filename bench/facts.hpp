#pragma once

#include "bench/protocol.hpp"
#include "lockfiles/lock/lock.hpp"

#include <filesystem>

namespace lockstep::bench {

/// The package that installs the project `name`, as a wheel or from conda. Null if none does.
const LockedPackage* locked_project(const LockedTarget& target, std::string_view name);

/// The variables that can change which kernels run.
std::vector<std::string> steering_variables(const TargetFacts& target);

/// The files that a runner had mapped, sorted.
std::vector<std::string> mapped_files(const RunnerReply& reply);

/// Adds what a runner cannot tell: the locked NumPy and libm, and the quota that limits its cores.
void add_target_facts(RunnerReply& reply, const LockedTarget& target,
                      std::optional<std::uint64_t> cpu_quota);

/// A run without its results. Paths inside `folder` are made relative to it.
ModeRun describe_run(const RunnerReply& reply, const LockedPackage& torch,
                     const std::filesystem::path& folder);

} // namespace lockstep::bench
