#pragma once

#include "base/io/files.hpp"

namespace lockstep {

/// Whether another process on this host, of those that this user may inspect, runs a program from
/// the generation's folder, works or has a file open there, or was given it as its environment.
/// This finds what takes no lock: compiled programs, and children that closed their descriptors.
bool has_local_programs(const fs::path& folder, const fs::path& note);

} // namespace lockstep
