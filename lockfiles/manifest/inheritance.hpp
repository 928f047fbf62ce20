#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

// Both take specs whose groups are not yet folded into their requests.

/// The spec's own requests, and those of each group.
std::vector<Requests*> request_tables(TargetSpec& spec);

/// Adds the shared requests, group by group, that a target neither replaces nor drops. `own` is the
/// target's table. Throws Error if its `without` names nothing.
void inherit_requests(TargetSpec& spec, TargetSpec shared, const TomlValue& own);

} // namespace lockstep
