#pragma once

#include "resolver/resolve.hpp"
#include "resolver/torch/outcome.hpp"

// A *given* torch is one whose source the manifest or another package decided, and not the table.

namespace lockstep::resolver::torch {

/// Solves with torch from where the request has it. If that source has several builds, it takes
/// one that runs on the target's GPU. `stated` is the target as the manifest has it.
TorchSolve solve_given_torch(ResolveRequest request, const TargetSpec& stated, Sources& sources,
                             Reporter& reporter);

/// Names the backend of a solution's given torch. Gives a conflict if that is not the build which
/// `torch-backend` asks for, or cannot use the target's GPU. Any other outcome passes through.
TorchSolve judge_given_torch(TorchSolve solve, const TargetSpec& stated);

} // namespace lockstep::resolver::torch
