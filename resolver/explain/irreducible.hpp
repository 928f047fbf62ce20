#pragma once

#include <algorithm>
#include <optional>
#include <vector>

namespace lockstep::resolver {

/// Places in a list of things that may conflict, ascending.
using Places = std::vector<std::size_t>;

/// Shrinks a set that conflicts until no member can be left out, trying the last ones first.
/// `blame` gives a part of a set that is enough for a conflict, or nothing if it knows of none.
template <typename Blame>
Places irreducible(Places kept, const Blame& blame) {
    for (auto untried = kept.end(); untried != kept.begin();) {
        const std::size_t tried = *(untried - 1);
        Places rest = kept;
        std::erase(rest, tried);
        if (std::optional<Places> blamed = blame(rest)) {
            kept = std::move(*blamed);
        }
        untried = std::ranges::lower_bound(kept, tried);
    }
    return kept;
}

} // namespace lockstep::resolver
