#pragma once

#include "compare/diff/snapshot.hpp"

namespace lockstep::diff {

/// Reads lockstep's lock, a report of pip or pinned requirements, told apart by their contents.
/// A lock gives a snapshot for each target. Each has `file` as its label. Other tools' locks are
/// for PortableFile. Throws Error.
std::vector<Snapshot> parse_snapshots(std::string_view bytes, const std::string& file);

bool is_listing_with_markers(const std::string& text);

/// Reads pinned requirements, with or without hashes, such as the output of `pip freeze`. A
/// marker needs a target whose `python` is no range. Throws Error.
Snapshot parse_listing(const std::string& text, const std::string& file, const TargetSpec* target);

} // namespace lockstep::diff
