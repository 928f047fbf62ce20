#pragma once

#include "resolver/resolve.hpp"

namespace lockstep {

/// `resolve`, with the build of torch that suits the target and the reason for it. A target that
/// needs no torch costs one solve and contacts none of torch's indexes. A conflict over torch says
/// what each source has, and gives only manifest lines that a trial solve has shown to work.
Resolution resolve_target(const ResolveRequest& request, Sources& sources, Reporter& reporter);

} // namespace lockstep
