#pragma once

#include "resolver/resolve.hpp"
#include "resolver/torch/outcome.hpp"

namespace lockstep::resolver::torch {

/// `resolve_target` without the advice that takes trial solves. Throws SourceFailure.
TorchSolve choose_torch_source(const ResolveRequest& request, Sources& sources, Reporter& reporter);

} // namespace lockstep::resolver::torch
