#pragma once

#include "resolver/resolve.hpp"

namespace lockstep::resolver::torch {

/// Changes to the target that trial solves have shown to work, each a sentence and its manifest
/// lines: one that keeps the version of torch, one that changes it, and one that gives up the GPU.
/// Empty if there is none. `strays` and `their_variant` are as in TorchSolve; doing without the
/// strays is one more change.
std::string find_remedies(const ResolveRequest& request, const std::vector<std::string>& strays,
                          const std::string& their_variant, Sources& sources);

/// The same for the other backends that can stand in for `source`, with every request as it is.
std::string find_other_backends(const ResolveRequest& request, const std::string& source,
                                Sources& sources);

} // namespace lockstep::resolver::torch
