#include "resolver/solve/prefetch_likely.hpp"

#include "base/interrupt.hpp"
#include "resolver/solve/walk.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

/// Gives each package its best candidate that meets what the last walk demanded of it.
class LikelyPicks {
public:
    explicit LikelyPicks(const Graph& graph) : graph_(graph) {
        for (const Edge& edge : graph.root().edges) {
            if (always_applies(edge)) {
                requests_.emplace(edge.dependency->package, edge.dependency);
            }
        }
    }

    /// Whether a release of the package was passed over for defying a request.
    bool backtracks(const Package& package) const { return backtracking_.contains(&package); }

    Picks next_walk() {
        chosen_.clear();
        const std::size_t python =
            graph_.scope() != nullptr ? graph_.scope()->positions().front() : 0;
        Picks picks = walk(
            graph_,
            [this](const Dependency& first) { return chosen_[first.package] = best(first); },
            python);
        for (const Pick& pick : picks) {
            demands_[pick.package] = pick.demands;
        }
        return picks;
    }

private:
    static bool always_applies(const Edge& edge) {
        return edge.extra.empty() && edge.unless_python.empty() && !edge.dependency->is_constraint;
    }

    /// Whether a wheel needs what a request rules out, as the new releases of boto3 do beside an
    /// old botocore.
    bool defies_request(const Candidate& candidate) const {
        return candidate.is_wheel() && std::ranges::any_of(candidate.edges, [this](auto& edge) {
                   const auto request = requests_.find(edge.dependency->package);
                   return request != requests_.end() && always_applies(edge) &&
                          !edge.dependency->overlaps(*request->second);
               });
    }

    /// A conda package that is there already rules out its project's wheels.
    bool suits_twins(const Candidate& candidate) const {
        const auto is_chosen = [this](const Package* twin) { return chosen_.contains(twin); };
        const auto& twins = candidate.package->conda_twins;
        if (candidate.twin() == nullptr || !is_chosen(candidate.twin())) {
            return std::ranges::none_of(twins, is_chosen);
        }
        const Candidate* build = chosen_.at(candidate.twin());
        return build != nullptr && project_version(build->record()->version) == candidate.version;
    }

    Candidate* best(const Dependency& first) {
        Package& package = *first.package;
        const auto& others = demands_[&package];
        Candidate* fall_back = nullptr;
        for (const std::size_t position : package.ranking) {
            Candidate& candidate = package.candidates[position];
            if (!first.allows(position) || !suits_twins(candidate)) {
                continue;
            }
            if (defies_request(candidate)) {
                backtracking_.insert(&package);
                continue;
            }
            if (all_allow(others, position)) {
                return &candidate;
            }
            fall_back = fall_back != nullptr ? fall_back : &candidate;
        }
        return fall_back;
    }

    const Graph& graph_;
    std::unordered_map<const Package*, const Dependency*> requests_;
    std::unordered_set<const Package*> backtracking_;
    std::unordered_map<const Package*, std::vector<const Dependency*>> demands_;
    std::unordered_map<const Package*, Candidate*> chosen_;
};

} // namespace

Picks prefetch_likely(Graph& graph, Reporter& reporter) {
    for (LikelyPicks likely(graph);;) {
        check_interrupt();
        // The second walk heeds the demands that the first one met too late.
        likely.next_walk();
        Picks picks = likely.next_walk();
        std::vector<Candidate*> batch;
        for (const Pick* pick : unloaded(picks)) {
            if (!pick->candidate->is_cheap_to_load()) {
                continue;
            }
            if (likely.backtracks(*pick->package)) {
                add_batch(*pick, batch);
            } else {
                batch.push_back(pick->candidate);
            }
        }
        if (batch.empty() || !graph.new_urls().empty()) {
            return picks;
        }
        graph.load(batch);
        reporter.advance(batch.size());
    }
}

} // namespace lockstep::resolver
