#pragma once

#include "resolver/candidates/graph.hpp"

namespace lockstep::resolver {

/// One candidate's statement of one dependency.
struct Statement {
    const Candidate* candidate = nullptr;
    const Edge* edge = nullptr;
};

/// For edges of the root that are known to conflict, statements that cannot hold together, nearest
/// the root first. Within a budget of work, none of them can be left out.
std::vector<Statement> conflict_core(Graph& graph, const std::vector<const Edge*>& requests);

} // namespace lockstep::resolver
