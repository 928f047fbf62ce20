#pragma once

#include "resolver/candidates/graph.hpp"

namespace lockstep::resolver {

struct NoCandidates {
    std::vector<std::string> causes;
    std::string hint; ///< may be empty
    HintKind hint_kind = HintKind::other;
    bool blames_python = false; ///< the files are for other Pythons than the target's
};

/// Why no candidate meets a dependency: what exists, and what ruled it out.
NoCandidates explain_no_candidates(const Dependency& dependency, Graph& graph);

/// What ruled out the files that would have met all of these dependencies on one package.
NoCandidates explain_rejections(const std::vector<const Dependency*>& dependencies, Graph& graph);

/// What ruled out one file, as the end of a sentence that starts with its release.
std::string describe_rejection(const Rejection& rejection, const Package& package, Graph& graph);

/// "1.0", "1.0 and 1.1", or "1.0 to 1.4", from versions in ascending order; repeats are dropped.
std::string version_span(std::vector<std::string> ascending);

} // namespace lockstep::resolver
