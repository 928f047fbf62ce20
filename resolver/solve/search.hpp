#pragma once

#include "base/reporter.hpp"
#include "resolver/solve/encoding.hpp"

#include <set>
#include <unordered_map>
#include <variant>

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
/// then the wheel requests and theirs. Within each half, what keeps its preference comes first. A
/// dependency that yields comes after the wheels that it yields to.
using Picks = std::vector<Pick>;

/// Null if the package has none.
const Pick* pick_of(const Package& package, const Picks& picks);

/// Which packages make way for later ones; see yielding.hpp.
struct Yielding {
    /// By package, the projects that are decided before it wherever it is only a dependency.
    std::unordered_map<const Package*, std::set<const Package*>> waits;
    /// The candidates that requests prefer for the sake of later ones, in the order of granting.
    std::vector<std::pair<const Package*, Positions>> concessions;
    /// True for a project whose stand-ins rank first, and false where that was tried in vain.
    std::unordered_map<const Package*, bool> to_conda;

    bool prefers_conda(const Package& project) const {
        const auto found = to_conda.find(&project);
        return found != to_conda.end() && found->second;
    }
};

/// Why the pick's package could not be listed or its candidate not be read; null if both could.
std::exception_ptr failure_of(const Pick& pick);

using Edges = std::vector<const Edge*>;

/// Solves a graph, loads what was chosen, and solves again until the solution holds only loaded
/// candidates. What it has encoded and learnt serves each later call.
class Search {
public:
    /// Whatever is asked of a package whose name is `waived` counts as met.
    Search(Graph& graph, Reporter& reporter, std::string waived = {})
        : graph_(graph), reporter_(reporter), encoding_(graph, std::move(waived)) {}

    Graph& graph() { return graph_; }

    /// The solution for the root's edges that was decided in its own order. That fixed point is
    /// unique, whatever else has been loaded. Gives nothing if there is no solution, or as soon as
    /// the graph has new URLs.
    std::optional<Picks> best();
    /// Some solution with these edges in place of the root's, or those of them that are enough for
    /// there to be none. The edges must outlive the search. A pick may have a failure.
    std::variant<Picks, Edges> any(const Edges& requests);

private:
    enum class Goal { best, any };

    /// `picks` gives the first order of decisions, and gets the solution.
    bool settle(const Edges& requests, Picks& picks, Goal goal);
    /// The same for the best solution, until nothing more yields.
    bool settle_yielding(const Edges& requests, Picks& picks);
    void catch_up();

    Graph& graph_;
    Reporter& reporter_;
    Encoding encoding_;
    Yielding yielding_;
    std::vector<std::size_t> encoded_; ///< how many edges of each loaded candidate are encoded
};

} // namespace lockstep::resolver
