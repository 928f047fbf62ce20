#pragma once

#include "resolver/candidates/graph.hpp"

namespace lockstep::resolver {

/// One candidate's statement of one dependency.
struct Statement {
    const Candidate* candidate = nullptr;
    const Edge* edge = nullptr;
};

/// For a graph without a solution, statements that cannot hold together, nearest the requests
/// first. Within a budget of solves, none of them can be left out.
std::vector<Statement> conflict_core(Graph& graph);

} // namespace lockstep::resolver
