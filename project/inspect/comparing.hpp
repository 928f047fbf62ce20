#pragma once

#include "compare/diff/comparison.hpp"
#include "interop/import/import.hpp"
#include "project/session.hpp"

namespace lockstep {

struct DiffOptions {
    /// At most two of `FILE`, `FILE:TARGET`, `:TARGET`, `git:REV[:FILE][:TARGET]` and an
    /// environment's folder, or the arguments that git gives a diff driver.
    std::vector<std::string> sides;
    interop::ImportScope parts{}; ///< the extras, groups and environment of other tools' locks
};

/// `lockstep diff`: compares two whole locks target by target, and anything else once. The sources
/// are asked only if the records leave a cause open.
std::vector<diff::Comparison> compare_sides(const DiffOptions& options, const Session& session);

} // namespace lockstep
