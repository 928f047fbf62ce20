#pragma once

#include "packages/sources.hpp"
#include "resolver/interface/resolution.hpp"

#include <functional>

namespace lockstep {

/// Runs `solve`, and runs it again with a channel's whole repodata if the result rests on something
/// that only the channel's shards lack. Shards are published apart from the whole repodata and can
/// lag behind it. That is too large to fetch for every lock, so it is read only where a result
/// gives reason to doubt them.
Resolution solve_past_lagging_shards(const ResolveRequest& request, Sources& sources,
                                     const std::function<Resolution(Sources&)>& solve);

} // namespace lockstep
