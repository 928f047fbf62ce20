#include "resolver/solve/yielding.hpp"

#include "base/lists.hpp"
#include "resolver/solve/stand_ins.hpp"

#include <algorithm>
#include <functional>
#include <span>

namespace lockstep::resolver {
namespace {

using EarlierPicks = std::span<const Pick>;

/// What the pick would be if only its dependants had a say.
Candidate& best_for_dependants(const Pick& pick) {
    std::vector<const Dependency*> demands = pick.demands;
    // A stand-in asks for its own version, which was held back together with the build's.
    const auto is_condas = [](const Dependency* demand) { return demand->spec.has_value(); };
    if (std::ranges::any_of(demands, is_condas)) {
        std::erase_if(demands, std::not_fn(is_condas));
    }
    const auto is_allowed = [&](std::size_t at) { return all_allow(demands, at); };
    return pick.package->candidates[*std::ranges::find_if(pick.package->ranking, is_allowed)];
}

/// Whether the candidate installs the project that is needed, at a version that will not do.
bool has_wrong_version(const Candidate& taken, const Dependency& need) {
    if (taken.package == need.package) {
        return !need.allows(taken.position);
    }
    return need.requirement && taken.is_build_of(need.package->name) &&
           !need.requirement->specifiers.contains(project_version(taken.record()->version));
}

/// Whether the request would meet the need with another version than it got, and only so.
bool could_step_aside(const Dependency& request, const Candidate& taken, const Dependency& need) {
    if (!has_wrong_version(taken, need)) {
        return false;
    }
    std::set<std::string> versions;
    for (const std::size_t position : request.matches) {
        if (const Candidate& other = request.package->candidates[position];
            !has_wrong_version(other, need)) {
            versions.insert(other.version_text());
        }
    }
    return !versions.empty() && !versions.contains(taken.version_text());
}

/// Whether it names one release of a conda package, as `pymc` does of `pymc-base`.
bool is_one_release(const Dependency& need) {
    const auto version = [&](std::size_t at) {
        return need.package->candidates[at].version_text();
    };
    return need.spec && !need.is_constraint && !need.package->is_virtual && !need.matches.empty() &&
           version(need.matches.front()) == version(need.matches.back());
}

class YieldingReview {
public:
    YieldingReview(const Picks& picks, Graph& graph, Yielding& yielding)
        : picks_(picks), graph_(graph), yielding_(yielding) {
        for (const Edge& edge : graph.root().edges) {
            if (edge.always_applies() && !edge.dependency->is_constraint &&
                edge.dependency->package->name != "python") {
                requests_.emplace(edge.dependency->package, edge.dependency);
            }
        }
    }

    bool revise() {
        for (std::size_t place = 0; place < picks_.size(); ++place) {
            const Pick& pick = picks_[place];
            take_back_if_needless(pick);
            if (&best_for_dependants(pick) == pick.candidate) {
                continue;
            }
            const EarlierPicks earlier(picks_.data(), place);
            if (pick.candidate->build() != nullptr) {
                make_way_for_build(pick, earlier);
                make_way_for_request(pick, earlier);
            } else if (best_for_dependants(pick).is_wheel() && !is_condas_anyway(pick)) {
                make_way_for_wheel(pick, earlier);
                make_way_for_request(pick, earlier);
            }
        }
        return has_changed_;
    }

private:
    bool is_condas_anyway(const Pick& pick) const {
        return pick.candidate->twin() != nullptr &&
               (!is_fall_back(pick, picks_) || is_needed_by_conda(*pick.candidate, picks_));
    }

    /// The conda package did not get its better build after all.
    void take_back_if_needless(const Pick& pick) {
        if (yielding_.prefers_conda(*pick.package) && !is_condas_anyway(pick)) {
            yielding_.to_conda[pick.package] = false;
            has_changed_ = true;
        }
    }

    void make_way_for_build(const Pick& held, EarlierPicks earlier) {
        // A wheel from another source may be a build of its own, or a mere namesake.
        const auto is_pypis = [](const Pick& pick) {
            return pick.candidate->is_wheel() && pick.candidate->wheel()->source == "pypi";
        };
        if (std::ranges::none_of(earlier, is_pypis)) {
            return;
        }
        // Loading ranks the variants of the best version.
        graph_.load({&best_for_dependants(held)});
        for (const Edge& edge : best_for_dependants(held).edges) {
            if (!edge.always_applies() || edge.dependency->is_constraint) {
                continue;
            }
            for (const Pick& pick : earlier) {
                if (is_pypis(pick) &&
                    contains(pick.package->conda_twins, edge.dependency->package)) {
                    has_changed_ |= yielding_.to_conda.try_emplace(pick.package, true).second;
                }
            }
        }
    }

    void make_way_for_wheel(const Pick& held, EarlierPicks earlier) {
        Candidate& best = best_for_dependants(held);
        graph_.load({&best});
        for (const Edge& edge : best.edges) {
            const Dependency& need = *edge.dependency;
            const auto is_in_the_way = [&](const Pick& pick) {
                return has_wrong_version(*pick.candidate, need) &&
                       may_wait(*pick.package, *held.package);
            };
            if (need.requirement && applies_to(edge, held) &&
                std::ranges::any_of(earlier, is_in_the_way)) {
                has_changed_ |= yielding_.waits[need.package].insert(held.package).second;
                for (const Package* twin : need.package->conda_twins) {
                    yielding_.waits[twin].insert(held.package);
                }
            }
        }
    }

    void make_way_for_request(const Pick& held, EarlierPicks earlier) {
        Candidate& best = best_for_dependants(held);
        if (!requests_.contains(held.package) ||
            best.version_text() == held.candidate->version_text()) {
            return;
        }
        graph_.load({&best});
        const std::vector<const Dependency*> needs = needs_of_best(held);
        for (const Pick& pick : earlier) {
            const auto* request = find_in(requests_, pick.package);
            const auto is_in_the_way = [&](const Dependency* need) {
                return could_step_aside(**request, *pick.candidate, *need);
            };
            if (request != nullptr && may_wait(*pick.package, *held.package) &&
                std::ranges::any_of(needs, is_in_the_way)) {
                has_changed_ |= yielding_.overtakes[held.package].insert(pick.package).second;
            }
        }
    }

    /// With those of the parts into which conda has split that release.
    std::vector<const Dependency*> needs_of_best(const Pick& held) {
        std::vector<const Dependency*> needs;
        std::vector<Candidate*> parts;
        for (const Edge& edge : best_for_dependants(held).edges) {
            if (const Dependency& need = *edge.dependency; applies_to(edge, held)) {
                needs.push_back(&need);
                if (is_one_release(need)) {
                    parts.push_back(&need.package->candidates[need.matches.front()]);
                }
            }
        }
        graph_.load(parts);
        for (const Candidate* part : parts) {
            for (const Edge& edge : part->edges) {
                if (edge.always_applies()) {
                    needs.push_back(edge.dependency);
                }
            }
        }
        return needs;
    }

    bool applies_to(const Edge& edge, const Pick& owner) {
        if (graph_.scope() == nullptr) {
            return edge.always_applies();
        }
        const Pick& python = *std::ranges::find(picks_, &graph_.python(), &Pick::package);
        return (edge.extra.empty() || owner.extras.contains(edge.extra)) &&
               !std::ranges::binary_search(edge.unless_python, python.candidate->position);
    }

    /// A locked package waits only for one that is being upgraded.
    bool may_wait(const Package& package, const Package& wheel) const {
        const ResolveRequest& request = graph_.rules().request();
        return request.upgrades(wheel.name) ||
               (package.preference == nullptr && !request.upgrades(package.name));
    }

    const Picks& picks_;
    Graph& graph_;
    Yielding& yielding_;
    std::map<const Package*, const Dependency*> requests_;
    bool has_changed_ = false;
};

} // namespace

bool revise_yielding(const Picks& picks, Graph& graph, Yielding& yielding) {
    const auto is_unlisted = [](const Pick& pick) { return pick.candidate == nullptr; };
    return std::ranges::none_of(picks, is_unlisted) &&
           YieldingReview(picks, graph, yielding).revise();
}

} // namespace lockstep::resolver
