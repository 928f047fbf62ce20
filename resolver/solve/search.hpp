#pragma once

#include "base/reporter.hpp"
#include "resolver/candidates/graph.hpp"

namespace lockstep::resolver {

/// One package of a solution.
struct Pick {
    Package* package = nullptr;
    Candidate* candidate = nullptr; ///< null if the package was not listed
    std::set<std::string> extras;
    std::vector<const Dependency*> demands; ///< what the rest of the solution asks of it
    std::vector<const Edge*> edges;         ///< those of its own that apply
    bool from_conda_requests = false;       ///< whether it is needed without any wheel request
};

/// In the order of decision: the conda requests and their dependencies breadth first and by name,
/// then the wheel requests and theirs. Within each half, what keeps its preference comes first.
using Picks = std::vector<Pick>;

/// Solves, loads what was chosen, and solves again until the solution holds only loaded candidates
/// and was decided in its own order. That fixed point is unique, whatever else has been loaded.
/// Gives nothing if there is no solution, or as soon as the graph has new URLs.
std::optional<Picks> search(Graph& graph, Reporter& reporter);

} // namespace lockstep::resolver
