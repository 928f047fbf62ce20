#pragma once

#include "compare/diff/snapshot.hpp"

namespace lockstep::diff {

/// Cuts a side from a lock down to the groups that `other` holds, unless that is from a lock too.
/// An environment of lockstep's records them. Of any other side, a group counts if it has all the
/// group's packages, a default group also if it has some that nothing else explains, and one of
/// `named` in any case. A note names the rest.
void keep_groups_of_other(Snapshot& side, const Snapshot& other,
                          const std::vector<std::string>& named);

} // namespace lockstep::diff
