#pragma once

#include "compare/diff/comparison.hpp"
#include "compare/pip/prediction.hpp"
#include "project/session.hpp"

namespace lockstep {

/// The arguments of `explain`, as the user wrote them.
struct ExplainOptions {
    std::vector<std::string> requests; ///< empty for the manifest's own
    std::vector<std::string> machines; ///< each `PLATFORM[,KEY=VALUE]...`; empty for the manifest's
    std::vector<std::string> dates;
    std::string python;
    std::vector<std::string> indexes;
    std::vector<std::string> find_links;
};

/// One machine on one day.
struct PipColumn {
    pip::Prediction prediction;
    /// The variant of torch that pip's file is, such as `cpu` or `cu128`; empty if none or unknown.
    std::string torch_variant;
    /// Why the newer versions of what was asked for were not taken, or why nothing fits.
    std::vector<diff::Cause> passed_over;
};

struct Explanation {
    std::vector<PipColumn> columns;
    /// Each column after the first against the earlier one that is most like it.
    std::vector<diff::Comparison> comparisons;
};

/// Predicts pip for each machine and date. Throws Error.
Explanation explain_pip(const ExplainOptions& options, const Session& session);

} // namespace lockstep
