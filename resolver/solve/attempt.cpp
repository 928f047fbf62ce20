#include "resolver/solve/attempt.hpp"

#include "base/lists.hpp"
#include "resolver/solve/channel_search.hpp"
#include "resolver/solve/stand_ins.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

/// Loads the best distribution of each request, which may name by URL what no index has.
void look_for_urls(Graph& graph) {
    std::vector<Candidate*> best;
    for (const Edge& edge : graph.root().edges) {
        Package& package = *edge.dependency->package;
        for (const std::size_t position : package.ranking) {
            if (Candidate& candidate = package.candidates[position];
                candidate.is_distribution() && edge.dependency->allows(position)) {
                best.push_back(&candidate);
                break;
            }
        }
    }
    graph.load(best);
}

} // namespace

Attempt::Attempt(const Rules& rules, const std::optional<PythonAbi>& abi, const Origins& given,
                 Reporter& reporter) {
    ChannelSearch channels;
    do {
        origins_ = given;
        solve(rules.with_channel_choices(channels.choices()), abi, reporter);
    } while (!needs_withheld() && channels.revise(*graph_, is_solved_ ? &picks_ : nullptr));
}

bool Attempt::needs_withheld() const {
    return std::ranges::any_of(picks_, &Package::is_withheld, &Pick::package);
}

void Attempt::solve(const Rules& rules, const std::optional<PythonAbi>& abi, Reporter& reporter) {
    do {
        graph_ = std::make_unique<Graph>(rules, origins_);
        if (abi) {
            graph_->choose_abi(*abi);
        }
        graph_->add_requests();
        search_ = std::make_unique<Search>(*graph_, reporter);
        auto picks = search_->best();
        is_solved_ = picks.has_value();
        picks_ = std::move(picks).value_or(Picks());
    } while (is_solved_ ? learn_from_picks() : learn_urls());
}

bool Attempt::learn_urls() {
    if (graph_->new_urls().empty()) {
        look_for_urls(*graph_);
    }
    for (const auto& [project, url] : graph_->new_urls()) {
        origins_[project].urls[url] = true;
    }
    return !graph_->new_urls().empty();
}

bool Attempt::learn_from_picks() {
    return !needs_withheld() &&
           (withdraw_origins() || heed_dodged_requirements(picks_, *graph_, origins_));
}

/// Bars what the solution took without a right to it: a URL that none of its packages names,
/// or conda's build in place of the index to which the project is tied.
bool Attempt::withdraw_origins() {
    bool withdrawn = false;
    for (const Pick& pick : picks_) {
        const std::string& name = pick.package->name;
        if (is_fall_back(pick, picks_) &&
            graph_->rules().spec().sources.package_index.contains(name)) {
            origins_[name].stand_ins = false;
            withdrawn = true;
        }
        const auto names_url = [](const Dependency* demand) {
            return demand->requirement && !demand->requirement->url.empty();
        };
        bool* is_on_offer = pick.candidate->is_direct()
                                ? find_in(origins_[name].urls, pick.candidate->distribution()->url)
                                : nullptr;
        if (is_on_offer != nullptr && *is_on_offer &&
            std::ranges::none_of(pick.demands, names_url)) {
            *is_on_offer = false;
            withdrawn = true;
        }
    }
    return withdrawn;
}

} // namespace lockstep::resolver
