#pragma once

#include "lockfiles/diff/snapshot.hpp"

namespace lockstep::diff {

/// Reads a lock, a report of pip or the output of `pip freeze`, told apart by their contents.
/// A lock gives a snapshot for each target. Each has `file` as its label. Throws Error.
std::vector<Snapshot> parse_snapshots(std::string_view bytes, const std::string& file);

} // namespace lockstep::diff
