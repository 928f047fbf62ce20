#include "resolver/guess.hpp"

#include "base/interrupt.hpp"
#include "resolver/walk.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

/// Gives each package its best candidate that meets what the last walk demanded of it.
class Guesser {
public:
    explicit Guesser(const Graph& graph) : graph_(graph) {}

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
    /// A conda package that is there already rules out its project's wheels.
    bool suits_twins(const Candidate& candidate) const {
        const auto is_chosen = [this](const Package* twin) { return chosen_.contains(twin); };
        const auto& twins = candidate.package->conda_twins;
        if (candidate.stand_in == nullptr || !is_chosen(candidate.stand_in)) {
            return std::none_of(twins.begin(), twins.end(), is_chosen);
        }
        const Candidate* build = chosen_.at(candidate.stand_in);
        return build != nullptr && project_version(build->record->version) == candidate.version;
    }

    Candidate* best(const Dependency& first) {
        Package& package = *first.package;
        const auto& others = demands_[&package];
        Candidate* fall_back = nullptr;
        for (const std::size_t position : package.preference) {
            Candidate& candidate = package.candidates[position];
            if (!first.allows(position) || !suits_twins(candidate)) {
                continue;
            }
            const auto allows = [position](const Dependency* each) {
                return each->allows(position);
            };
            if (std::all_of(others.begin(), others.end(), allows)) {
                return &candidate;
            }
            fall_back = fall_back != nullptr ? fall_back : &candidate;
        }
        return fall_back;
    }

    const Graph& graph_;
    std::unordered_map<const Package*, std::vector<const Dependency*>> demands_;
    std::unordered_map<const Package*, Candidate*> chosen_;
};

} // namespace

Picks guess(Graph& graph, Reporter& reporter) {
    for (Guesser guesser(graph);;) {
        check_interrupt();
        // The second walk heeds the demands that the first one met too late.
        guesser.next_walk();
        Picks picks = guesser.next_walk();
        std::vector<Candidate*> batch;
        for (const Pick* pick : unloaded(picks)) {
            if (pick->candidate->is_cheap_to_load()) {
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
