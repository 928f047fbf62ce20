#pragma once

#include "packages/pypi/specifier.hpp"

// PEP 440 has no "or", but it can cut whole series out of a range: 1.x or 3.x is `>=1,<4,!=2.*`.

namespace lockstep::interop {

struct JoinedRanges {
    pypi::SpecifierSet range;
    bool is_whole = true; ///< if not, `range` has only the newest of the alternatives
};

/// One range for the versions that are in any of `alternatives`, of which there is at least one.
JoinedRanges join_alternatives(const std::vector<pypi::SpecifierSet>& alternatives);

} // namespace lockstep::interop
