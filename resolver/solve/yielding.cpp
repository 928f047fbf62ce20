#include "resolver/solve/yielding.hpp"

#include "base/lists.hpp"
#include "resolver/candidates/wishes.hpp"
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

bool is_unlisted(const Pick& pick) {
    return pick.candidate == nullptr;
}

bool is_request(const Pick& pick, const Graph& graph) {
    return pick.package->name != "python" &&
           std::ranges::any_of(graph.root().edges, [&](const Edge& edge) {
               return contains(pick.demands, edge.dependency) &&
                      edge.dependency->package == pick.package;
           });
}

bool ranks_before(const Candidate& one, const Candidate& other) {
    const Positions& ranking = one.package->ranking;
    return std::ranges::find(ranking, one.position) < std::ranges::find(ranking, other.position);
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
        : picks_(picks), graph_(graph), yielding_(yielding) {}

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
            } else if (best_for_dependants(pick).is_wheel() && !is_condas_anyway(pick)) {
                make_way_for_wheel(pick, earlier);
            }
        }
        return has_changed_;
    }

    bool concede_to(const Pick& held) {
        Candidate& best = best_for_dependants(held);
        if (best.version_text() == held.candidate->version_text() ||
            (best.build() == nullptr && (!best.is_wheel() || is_condas_anyway(held)))) {
            return false;
        }
        graph_.load({&best});
        const std::vector<const Dependency*> needs = needs_of_best(held);
        for (const Pick& pick : EarlierPicks(picks_.data(), &held)) {
            if (!is_request(pick, graph_) || !may_wait(*pick.package, *held.package)) {
                continue;
            }
            if (Positions ways = ways_to_meet(needs, pick); !ways.empty()) {
                yielding_.concessions.emplace_back(pick.package, std::move(ways));
                has_changed_ = true;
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

    /// The candidates with which a request would meet the needs; none if its version does already.
    Positions ways_to_meet(const std::vector<const Dependency*>& needs, const Pick& pick) const {
        const auto meets = [&](const Candidate& each) {
            return std::ranges::none_of(
                needs, [&](const Dependency* need) { return has_wrong_version(each, *need); });
        };
        Positions ways;
        if (meets(*pick.candidate)) {
            return ways;
        }
        for (const Candidate& other : pick.package->candidates) {
            if (!meets(other)) {
                continue;
            }
            if (other.version_text() == pick.candidate->version_text()) {
                return {};
            }
            if (pick.demands.front()->allows(other.position) &&
                !is_lesser_kind(other, *pick.candidate, graph_.rules().spec().facts)) {
                ways.push_back(other.position);
            }
        }
        return ways;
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
        const Pick& python = *pick_of(graph_.python(), picks_);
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
    bool has_changed_ = false;
};

} // namespace

bool revise_yielding(const Picks& picks, Graph& graph, Yielding& yielding) {
    return graph.scope() != nullptr && std::ranges::none_of(picks, is_unlisted) &&
           YieldingReview(picks, graph, yielding).revise();
}

bool concede_to(const Package& gainer, const Picks& picks, Graph& graph, Yielding& yielding) {
    const Pick* held = pick_of(gainer, picks);
    return held != nullptr && std::ranges::none_of(picks, is_unlisted) &&
           is_request(*held, graph) && YieldingReview(picks, graph, yielding).concede_to(*held);
}

bool concession_pays(const Package& gainer, const Picks& before, const Picks& after,
                     const Graph& graph, const Yielding& yielding) {
    const auto has_conceded = [&](const Pick& pick) {
        return std::ranges::any_of(yielding.concessions, [&](const auto& concession) {
            return concession.first == pick.package || concession.first == pick.candidate->twin();
        });
    };
    const auto loses = [&](const Pick& now) {
        const Pick* then = pick_of(*now.package, before);
        if (then == nullptr) {
            return now.candidate->is_source();
        }
        const bool is_guarded =
            !has_conceded(now) &&
            (now.package->preference != nullptr ? !graph.rules().request().upgrades(gainer.name)
                                                : is_request(now, graph));
        return is_lesser_kind(*now.candidate, *then->candidate, graph.rules().spec().facts) ||
               (is_guarded && now.candidate->version_text() != then->candidate->version_text() &&
                ranks_before(*then->candidate, *now.candidate));
    };
    const Pick* gained = pick_of(gainer, after);
    return std::ranges::none_of(after, is_unlisted) && gained != nullptr &&
           ranks_before(*gained->candidate, *pick_of(gainer, before)->candidate) &&
           std::ranges::none_of(after, loses);
}

} // namespace lockstep::resolver
