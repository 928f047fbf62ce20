#pragma once

#include "compare/diff/comparison.hpp"
#include "fetch/fetcher.hpp"
#include "interop/import/import.hpp"

namespace lockstep {

/// One argument of `diff`.
struct DiffOperand {
    /// `FILE`, `FILE:TARGET`, `:TARGET`, `git:REV[:FILE][:TARGET]` or an environment's folder.
    std::string text;
    std::string label; ///< what to call it, if not by its text
};

struct DiffOptions {
    std::string target; ///< which target of a lock to take when nothing else says; may be empty
    Variables variables;
    interop::ImportScope parts{}; ///< the extras, groups and environment of other tools' locks
};

/// Reads two operands and compares them: two whole locks target by target, anything else once.
/// `fetcher` is called only if the records leave a cause open. Throws Error.
std::vector<diff::Comparison> compare_operands(const DiffOperand& old_side,
                                               const DiffOperand& new_side,
                                               const DiffOptions& options,
                                               const std::function<Fetcher&()>& fetcher);

} // namespace lockstep
