#pragma once

#include "packages/conda/match_spec.hpp"

#include <span>

namespace lockstep::conda {

/// The `when` of a spec (CEP 43), multiplied out. It holds if, for one of its alternatives, every
/// spec matches an installed or virtual package.
struct Condition {
    std::vector<std::vector<MatchSpec>> alternatives;

    /// Reads specs joined by `and`, `or` and parentheses. Throws Error.
    static Condition parse(std::string_view text);

    bool holds_among(std::span<const Record> installed) const;
};

/// False for a spec that surely has no `when`, which spares parsing it.
inline bool may_be_conditional(std::string_view spec) {
    return spec.find("when", spec.find('[')) != std::string_view::npos;
}

} // namespace lockstep::conda
