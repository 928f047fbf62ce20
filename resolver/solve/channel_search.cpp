#include "resolver/solve/channel_search.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

bool is_met_by_picks(const Dependency& dependency, const Picks& picks) {
    return std::ranges::any_of(picks, [&](const Pick& pick) {
        return pick.package == dependency.package && pick.candidate != nullptr &&
               dependency.allows(pick.candidate->position);
    });
}

/// The first undecided dependency that applies in a solution, or null.
const Dependency* undecided_in(const Picks& picks) {
    for (const Pick& pick : picks) {
        for (const Edge& edge : pick.candidate->edges) {
            if (edge.dependency->channel == Dependency::Channel::undecided &&
                (edge.extra.empty() || pick.extras.contains(edge.extra)) &&
                std::ranges::all_of(edge.when,
                                    [&](auto* each) { return is_met_by_picks(*each, picks); })) {
                return edge.dependency;
            }
        }
    }
    return nullptr;
}

/// The undecided dependency of any loaded candidate whose text sorts first, or null.
const Dependency* undecided_in(const Graph& graph) {
    const Dependency* first = nullptr;
    for (const Candidate* candidate : graph.loaded()) {
        for (const Edge& edge : candidate->edges) {
            if (edge.dependency->channel == Dependency::Channel::undecided &&
                (first == nullptr || edge.dependency->text < first->text)) {
                first = edge.dependency;
            }
        }
    }
    return first;
}

/// Only the tied channel's builds are listed, so a demand that names a channel names that one.
bool is_asked_for(const ChannelChoice& tie, const Picks& picks) {
    return std::ranges::any_of(picks, [&](const Pick& pick) {
        return pick.package->name == tie.name &&
               std::ranges::any_of(pick.demands, [](const Dependency* demand) {
                   return demand->spec && !demand->spec->channel.empty();
               });
    });
}

} // namespace

bool ChannelSearch::revise(const Graph& graph, const Picks* picks) {
    if (is_over_) {
        return false;
    }
    if (picks == nullptr && !first_failure_) {
        first_failure_ = choices_;
    }
    const Dependency* undecided = nullptr;
    if (picks != nullptr) {
        undecided = undecided_in(*picks);
    } else if (guesses_left_ > 0) {
        undecided = undecided_in(graph);
        guesses_left_ -= undecided != nullptr ? 1 : 0;
    }
    if (undecided != nullptr) {
        const conda::MatchSpec& spec = undecided->spec.value();
        choices_.push_back({spec.name, graph.rules().channel_called(spec.channel), true});
        return true;
    }
    if (picks != nullptr) {
        const auto idle = std::ranges::find_if(choices_, [&](const ChannelChoice& choice) {
            return choice.is_tied && !is_asked_for(choice, *picks);
        });
        return idle != choices_.end() &&
               refuse_last(static_cast<std::size_t>(idle - choices_.begin()) + 1);
    }
    if (refuse_last(choices_.size())) {
        return true;
    }
    is_over_ = true;
    choices_ = first_failure_.value();
    return choices_ != graph.rules().channel_choices();
}

bool ChannelSearch::refuse_last(std::size_t count) {
    while (count > 0 && !choices_[count - 1].is_tied) {
        --count;
    }
    choices_.resize(count);
    if (count > 0) {
        choices_.back().is_tied = false;
    }
    return count > 0;
}

} // namespace lockstep::resolver
