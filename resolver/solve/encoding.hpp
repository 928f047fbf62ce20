#pragma once

#include "resolver/candidates/graph.hpp"
#include "resolver/solve/sat.hpp"

#include <map>
#include <unordered_map>

namespace lockstep::resolver {

/// Candidates and their edges as clauses. A package or dependency is encoded when first touched.
class Encoding {
public:
    explicit Encoding(Graph& graph)
        : python_(graph.scope() != nullptr ? &graph.python() : nullptr) {}

    Sat& sat() { return sat_; }
    /// True when the candidate is installed. The root's variable is the goal of a solve.
    Sat::Variable variable(const Candidate& candidate);
    /// The edge must hold for the candidate to be installed, unless one of `excuses` is true.
    void add_edge(const Candidate& candidate, const Edge& edge, Sat::Variables excuses = {});
    void forbid(const Candidate& candidate);

    /// The candidate that the last solve installed; null if none was.
    Candidate* chosen(Package& package);

private:
    /// The first of a run of variables for the candidates, and of one for the rungs.
    struct Block {
        Sat::Variable candidates = 0;
        Sat::Variable rungs = 0;
    };

    Block block(const Package& package);
    void exclude_conda_twins(const Package& package, const Block& own);
    Sat::Variable variable(const Dependency& dependency);
    Sat::Variable without_extra(const Package& package, const std::string& extra);
    Sat::Variable unmet(const Dependency& test);

    const Package* python_;
    Sat sat_;
    Sat::Variable root_ = sat_.add_variable();
    std::unordered_map<const Package*, Block> blocks_;
    std::unordered_map<const Dependency*, Sat::Variable> dependencies_;
    std::map<std::pair<const Package*, std::string>, Sat::Variable> extras_;
    std::unordered_map<const Dependency*, Sat::Variable> unmet_;
};

} // namespace lockstep::resolver
