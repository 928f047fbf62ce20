#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep {

struct StrictVariable {
    std::string variable;
    std::optional<std::string> value; ///< nothing if the variable must be unset
};

/// The variables that make one lock's Python, NumPy and torch compute alike on every machine of a
/// target: what `numerics = "strict"` sets. Their names depend on the target alone.
std::vector<StrictVariable> strict_numerics(const TargetFacts& target, unsigned threads = 1,
                                            std::optional<Level> numpy = {});

/// Throws Error if the host's CPU cannot run the kernels that are pinned for its architecture.
void check_strict_numerics(const TargetFacts& host);

} // namespace lockstep
