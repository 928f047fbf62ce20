#pragma once

#include "base/os/process.hpp"

namespace lockstep {

/// Something in the user's shell that is known to break torch.
struct Hazard {
    std::string message;
    std::string hint;
};

/// `locked` holds the names of the packages that will run, so that only their libraries count as
/// shadowed. Without it, every library that torch may bring counts.
std::vector<Hazard> find_hazards(const Variables& variables,
                                 const std::optional<std::vector<std::string>>& locked);

} // namespace lockstep
