#pragma once

#include "compare/diff/snapshot.hpp"

namespace lockstep::diff {

/// Reads pinned requirements, with or without hashes, such as the output of `pip freeze`. A
/// marker needs a target whose `python` is no range. Throws Error.
Snapshot parse_freeze(const std::string& text, const std::string& file, const TargetSpec* target);

} // namespace lockstep::diff
