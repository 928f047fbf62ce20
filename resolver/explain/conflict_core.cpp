#include "resolver/explain/conflict_core.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "resolver/explain/irreducible.hpp"
#include "resolver/solve/encoding.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

using Group = std::vector<Statement>;

/// Work is counted, not timed, so that the message is the same on any machine.
constexpr std::size_t work_budget = 10'000'000;
constexpr std::size_t first_groups = 16;
constexpr std::size_t most_fine_groups = 200;

/// Every statement that the requests can reach, breadth first.
Group reachable_statements(const Candidate& root, const std::vector<const Edge*>& requests) {
    Group statements = transformed(requests, [&](auto* edge) { return Statement{&root, edge}; });
    std::unordered_set<const Dependency*> followed;
    std::unordered_set<const Candidate*> seen;
    for (std::size_t next = 0; next < statements.size(); ++next) {
        const Dependency& dependency = *statements[next].edge->dependency;
        if (dependency.is_constraint || !followed.insert(&dependency).second) {
            continue;
        }
        for (const std::size_t position : dependency.matches) {
            const Candidate* match = &dependency.package->candidates[position];
            if (match->loaded && seen.insert(match).second) {
                for (const Edge& edge : match->edges) {
                    statements.push_back({match, &edge});
                }
            }
        }
    }
    return statements;
}

/// Groups by the stating package and `subject`, keeping the order of first appearance.
template <typename Subject>
std::vector<Group> grouped(const Group& statements, const Subject& subject) {
    std::vector<Group> groups;
    std::map<std::pair<const void*, const void*>, std::size_t> places;
    for (const Statement& statement : statements) {
        const auto [place, added] =
            places.try_emplace({statement.candidate->package, subject(statement)}, groups.size());
        groups.resize(groups.size() + (added ? 1 : 0));
        groups[place->second].push_back(statement);
    }
    return groups;
}

/// Finds groups that cannot hold together, and of which none can be left out.
class Minimiser {
public:
    Minimiser(Graph& graph, std::vector<Group> groups)
        : encoding_(graph), groups_(std::move(groups)), root_(encoding_.variable(graph.root())) {
        for (const Candidate* candidate : graph.loaded()) {
            if (!candidate->defect.empty()) {
                encoding_.forbid(*candidate);
            }
        }
        // A request with few candidates rules out those of the others by the hundred.
        for (const Group& group : groups_) {
            if (group[0].candidate == &graph.root()) {
                const Dependency& request = *group[0].edge->dependency;
                rankings_.push_back(encoding_.variables(*request.package, request.matches));
            }
        }
        std::ranges::stable_sort(rankings_, {}, [](const auto& each) { return each.size(); });
    }

    Group core() {
        const Places kept = irreducible(nearest_conflict(), [this](const Places& rest) {
            return encoding_.sat().work() < work_budget ? blame(rest) : std::nullopt;
        });
        Group statements;
        for (const std::size_t place : kept) {
            append_all(statements, groups_[place]);
        }
        return statements;
    }

private:
    /// Takes in more and more groups until they conflict, since a reason that lies near the
    /// requests is the easiest to follow.
    Places nearest_conflict() {
        Places taken;
        for (std::size_t count = first_groups; taken.size() < groups_.size(); count *= 2) {
            while (taken.size() < std::min(count, groups_.size())) {
                encode(groups_[taken.size()]);
                taken.push_back(taken.size());
            }
            if (auto blamed = blame(taken)) {
                return std::move(*blamed);
            }
        }
        return taken;
    }

    void encode(const Group& group) {
        Sat& sat = encoding_.sat();
        const Sat::Variable excuse = sat.add_variable();
        switches_.push_back(sat.add_variable());
        sat.exclude(switches_.back(), excuse);
        for (const Statement& statement : group) {
            encoding_.add_edge(*statement.candidate, *statement.edge, {excuse});
        }
    }

    std::optional<Places> blame(const Places& places) {
        check_interrupt();
        Sat::Variables assumed = transformed(places, [&](std::size_t at) { return switches_[at]; });
        assumed.push_back(root_);
        if (encoding_.sat().solve(assumed, rankings_)) {
            return std::nullopt;
        }
        Places blamed;
        for (const std::size_t at : encoding_.sat().blamed()) {
            if (at < places.size()) {
                blamed.push_back(places[at]);
            }
        }
        return blamed;
    }

    Encoding encoding_;
    std::vector<Group> groups_;
    Sat::Variable root_;
    std::vector<Sat::Variables> rankings_;
    Sat::Variables switches_; ///< by group: makes its statements hold
};

} // namespace

std::vector<Statement> conflict_core(Graph& graph, const std::vector<const Edge*>& requests) {
    const auto by_package = [](const Statement& statement) -> const void* {
        return statement.edge->dependency->package;
    };
    const auto by_dependency = [](const Statement& statement) -> const void* {
        return statement.edge->dependency;
    };
    const Group reachable = reachable_statements(graph.root(), requests);
    Group core = Minimiser(graph, grouped(reachable, by_package)).core();
    if (auto fine = grouped(core, by_dependency); fine.size() <= most_fine_groups) {
        core = Minimiser(graph, std::move(fine)).core();
    }
    return core;
}

} // namespace lockstep::resolver
