#pragma once

#include "resolver/torch/source_choice.hpp"

namespace lockstep::resolver::torch {

/// Names the backend of a torch whose source the manifest or another package decided. Gives a
/// conflict if it cannot use the target's GPU and the manifest did not ask for that very build.
TorchSolve judge_given_torch(Solution solution);

/// How to tell lockstep about a release that its table lacks.
std::string table_hint(Level series, const TargetSpec& spec);

} // namespace lockstep::resolver::torch
