#pragma once

#include "project/environment/choice.hpp"

namespace lockstep {

bool holds_ipykernel(const LockedTarget& target);

/// `lockstep kernel --start`: syncs if need be, and becomes ipykernel in the current generation,
/// also inside a batch job. Jupyter shows a user nothing of why a kernel died, so this starts one
/// wherever it can. If the sync fails, the kernel uses what is installed, else the lock as it is,
/// and its first cell says so. If activation fails, every cell gives that error instead of running.
[[noreturn]] void start_kernel(const EnvironmentChoice& choice,
                               const std::vector<std::string>& arguments, const Session& session);

} // namespace lockstep
