#pragma once

#include "base/diagnostic.hpp"
#include "base/os/process.hpp"

namespace lockstep {

/// What in the user's shell is known to break torch.
///
/// `locked` holds the names of the packages that will run, so that only their libraries count as
/// shadowed. Without it, every library that torch may bring counts.
std::vector<Diagnostic> find_hazards(const Variables& variables,
                                     const std::optional<std::vector<std::string>>& locked);

} // namespace lockstep
