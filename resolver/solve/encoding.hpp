#pragma once

#include "resolver/candidates/graph.hpp"
#include "resolver/solve/sat.hpp"

#include <map>
#include <unordered_map>

namespace lockstep::resolver {

/// Candidates and their edges as clauses. A package or dependency is encoded when first touched.
class Encoding {
public:
    /// Every dependency on a package whose name is `waived` holds.
    explicit Encoding(Graph& graph, std::string waived = {})
        : python_(graph.scope() != nullptr ? &graph.python() : nullptr),
          waived_(std::move(waived)) {}

    Sat& sat() { return sat_; }
    /// True when the candidate is installed.
    Sat::Variable variable(const Candidate& candidate);
    /// The variables of these candidates of the package.
    Sat::Variables variables(const Package& package, const Positions& positions);
    /// The edge must hold for the candidate to be installed, unless one of `excuses` is true.
    void add_edge(const Candidate& candidate, const Edge& edge, Sat::Variables excuses = {});
    /// To be assumed by a solve in which this edge of the root is to hold.
    Sat::Variable request(const Edge& edge);
    void forbid(const Candidate& candidate);

    /// The candidate that the last solve installed; null if none was.
    Candidate* chosen(Package& package);

private:
    /// The first of a run of variables for the candidates, and of one for the rungs.
    struct Block {
        Sat::Variable candidates = 0;
        Sat::Variable rungs = 0;
    };

    void add_clause(Sat::Variable owner, const Package* package, const Edge& edge,
                    Sat::Variables excuses);
    Block block(const Package& package);
    void exclude_conda_twins(const Package& package, const Block& own);
    Sat::Variable variable(const Dependency& dependency);
    Sat::Variable without_extra(const Package& package, const std::string& extra);
    Sat::Variable unmet(const Dependency& test);

    const Package* python_;
    std::string waived_;
    Sat sat_;
    Sat::Variable root_ = sat_.add_variable();
    std::unordered_map<const Edge*, Sat::Variable> requests_;
    std::unordered_map<const Package*, Block> blocks_;
    std::unordered_map<const Dependency*, Sat::Variable> dependencies_;
    std::map<std::pair<const Package*, std::string>, Sat::Variable> extras_;
    std::unordered_map<const Dependency*, Sat::Variable> unmet_;
};

} // namespace lockstep::resolver
