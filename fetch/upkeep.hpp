#pragma once

#include "base/io/files.hpp"
#include "base/io/sha256.hpp"

#include <set>
#include <vector>

namespace lockstep {

/// The files that fetching has left in a cache and that can go: downloads that locking kept for an
/// install that never took them, but for those in `wanted`; replies that have been out of date for
/// a month; and the drafts of killed runs. Each is fetched again if it is needed after all.
std::vector<fs::path> spent_fetch_files(const fs::path& cache_dir, const std::set<Sha256>& wanted);

} // namespace lockstep
