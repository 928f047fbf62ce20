#pragma once

#include "resolver/keep/merge.hpp"

namespace lockstep {

/// A change of one side that the merged lock does not have.
struct GivenUp {
    std::string name;
    std::string built_for; ///< the source package in whose build environment it is, or ""
    // Each is a version, with the build or as the commit if only that differs.
    std::string lost;
    std::string kept;
    std::string cause;   ///< follows "because"
    std::string upgrade; ///< the operand of `--upgrade-package` that asks for it again, or ""
    bool operator==(const GivenUp&) const = default;
};

/// What `result` lacks of the two sides' changes. A package that nothing needs any more is no loss.
std::vector<GivenUp> given_up(const MergedSection& merged, const LockedTarget& result);

} // namespace lockstep
