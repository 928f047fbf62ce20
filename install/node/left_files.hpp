#pragma once

#include "base/io/files.hpp"
#include "base/reporter.hpp"

namespace lockstep {

/// Before the copy at the symlink `link` is removed: takes what programs have written in it since
/// `made`, in nanoseconds, to `kept` beside the generation `origin`. Nodes share one folder there,
/// so equal files are kept once. What cannot go there stays in `kept` on this node.
void keep_left_files(const fs::path& link, const fs::path& origin, std::uint64_t made,
                     Reporter& reporter);

} // namespace lockstep
