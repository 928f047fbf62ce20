#include "resolver/explain/conflict_core.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "resolver/solve/encoding.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

using Group = std::vector<Statement>;

/// Solves and statements are counted, not timed, so that the message is the same on any machine.
constexpr std::size_t work_budget = 3'000'000;
constexpr std::size_t most_fine_groups = 200;

/// Every statement that the root can reach, breadth first.
Group reachable_statements(const Candidate& root) {
    Group statements;
    std::vector<const Candidate*> waiting{&root};
    std::set<const Dependency*> followed;
    std::set<const Candidate*> seen;
    for (std::size_t next = 0; next < waiting.size(); ++next) {
        const Candidate* candidate = waiting[next];
        for (const Edge& edge : candidate->edges) {
            statements.push_back({candidate, &edge});
            const Dependency& dependency = *edge.dependency;
            if (dependency.is_constraint || !followed.insert(&dependency).second) {
                continue;
            }
            for (const std::size_t position : dependency.matches) {
                const Candidate* match = &dependency.package->candidates[position];
                if (match->loaded && seen.insert(match).second) {
                    waiting.push_back(match);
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

/// Drops groups while the rest stay unsatisfiable, by halving (Junker's QuickXplain), the last
/// groups first.
class Minimiser {
public:
    Minimiser(Graph& graph, std::vector<Group> groups)
        : encoding_(graph), groups_(std::move(groups)), root_(encoding_.variable(graph.root())),
          kept_(groups_.size(), true) {
        for (const Candidate* candidate : graph.loaded()) {
            if (!candidate->defect.empty()) {
                encoding_.forbid(*candidate);
            }
        }
        for (const Group& group : groups_) {
            excuses_.push_back(encoding_.sat().add_variable());
            for (const Statement& statement : group) {
                encoding_.add_edge(*statement.candidate, *statement.edge, {excuses_.back()});
            }
            cost_ += group.size();
        }
    }

    Group core() {
        drop(0, std::ssize(groups_));
        Group statements;
        for (std::size_t i = 0; i < groups_.size(); ++i) {
            if (kept_[i]) {
                append_all(statements, groups_[i]);
            }
        }
        return statements;
    }

private:
    void drop(std::ptrdiff_t begin, std::ptrdiff_t end) {
        if (begin == end || work_ > work_budget) {
            return;
        }
        std::fill(kept_.begin() + begin, kept_.begin() + end, false);
        if (satisfiable()) {
            std::fill(kept_.begin() + begin, kept_.begin() + end, true);
            if (const auto middle = (begin + end) / 2; middle > begin) {
                drop(middle, end);
                drop(begin, middle);
            }
        }
    }

    bool satisfiable() {
        check_interrupt();
        work_ += cost_;
        Sat& sat = encoding_.sat();
        const Sat::Variable goal = sat.add_variable();
        sat.require(goal, root_);
        for (std::size_t i = 0; i < groups_.size(); ++i) {
            if (kept_[i]) {
                sat.exclude(goal, excuses_[i]);
            } else {
                sat.require(goal, excuses_[i]);
            }
        }
        return sat.solve(goal);
    }

    Encoding encoding_;
    std::vector<Group> groups_;
    Sat::Variable root_;
    std::vector<bool> kept_;
    Sat::Variables excuses_;
    std::size_t cost_ = 0;
    std::size_t work_ = 0;
};

} // namespace

std::vector<Statement> conflict_core(Graph& graph) {
    const auto by_package = [](const Statement& statement) -> const void* {
        return statement.edge->dependency->package;
    };
    const auto by_dependency = [](const Statement& statement) -> const void* {
        return statement.edge->dependency;
    };
    Group core = Minimiser(graph, grouped(reachable_statements(graph.root()), by_package)).core();
    if (auto fine = grouped(core, by_dependency); fine.size() <= most_fine_groups) {
        core = Minimiser(graph, std::move(fine)).core();
    }
    return core;
}

} // namespace lockstep::resolver
