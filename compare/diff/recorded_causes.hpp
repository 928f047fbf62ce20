#pragma once

#include "compare/diff/comparison.hpp"

namespace lockstep::diff {

/// Fills in the causes that follow from the two sides' own records, and `unknown` for the rest.
void find_recorded_causes(Comparison& comparison);

/// What evidence calls one side of a change: "2.10.0", "a wheel with build tag 3", "the file in
/// `new`".
std::string subject_of(const Change& change, const LockedPackage& package, const Snapshot& side);

} // namespace lockstep::diff
