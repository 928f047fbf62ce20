#include "resolver/solve/walk.hpp"

#include "base/lists.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::resolver {
namespace {

/// Whether the package is decided before those that are new to the lock or have to move: it can
/// keep its locked version, or has the right to displace others.
bool goes_first(const Dependency& dependency, const Rules& rules) {
    const Package& package = *dependency.package;
    const bool conda = package.ecosystem == Ecosystem::conda;
    if (rules.request().upgrades(package.name) ||
        (conda ? package.name == "python" : rules.request().conda_only.contains(package.name))) {
        return true;
    }
    if (package.preference == nullptr) {
        return false;
    }
    const PackageVersion& locked = package.preference->version;
    const auto release = locked.pep440();
    return std::ranges::any_of(dependency.matches, [&](std::size_t at) {
        const Candidate& candidate = package.candidates[at];
        return conda ? candidate.record()->version.str() == locked.str()
                     : release && candidate.version.without_local() == release->without_local();
    });
}

class Walk {
public:
    Walk(const Graph& graph, Choose choose, std::size_t python)
        : rules_(graph.rules()), choose_(std::move(choose)), python_(python) {
        for (const Ecosystem ecosystem : {Ecosystem::conda, Ecosystem::pypi}) {
            conda_phase_ = ecosystem == Ecosystem::conda;
            preferences_first_ = rules_.request().previous != nullptr;
            for (const Edge& edge : graph.root().edges) {
                if (edge.dependency->package->ecosystem == ecosystem && applies(edge)) {
                    follow(*edge.dependency);
                }
            }
            expand_waiting();
            preferences_first_ = false;
            for (const Dependency* dependency : std::exchange(put_off_, {})) {
                follow(*dependency);
            }
            expand_waiting();
        }
    }

    Picks take() { return std::move(picks_); }

private:
    bool applies(const Edge& edge) const {
        return !edge.dependency->is_constraint &&
               !std::binary_search(edge.unless_python.begin(), edge.unless_python.end(), python_);
    }

    void follow(const Dependency& dependency) {
        Package& package = *dependency.package;
        if (preferences_first_ && !places_.contains(&package) && !goes_first(dependency, rules_)) {
            put_off_.push_back(&dependency);
            return;
        }
        const auto [entry, added] = places_.try_emplace(&package, picks_.size());
        const std::size_t place = entry->second;
        if (added) {
            picks_.push_back({.package = &package,
                              .candidate = choose_(dependency),
                              .from_conda_requests = conda_phase_});
            waiting_.emplace_back(place, "");
        }
        picks_[place].demands.push_back(&dependency);
        if (dependency.requirement) {
            for (const std::string& extra : dependency.requirement->extras) {
                if (picks_[place].extras.insert(extra).second) {
                    waiting_.emplace_back(place, extra);
                }
            }
        }
    }

    void expand_waiting() {
        for (; !waiting_.empty(); waiting_.pop_front()) {
            expand(waiting_.front().first, waiting_.front().second);
        }
    }

    void expand(std::size_t place, const std::string& extra) {
        const Candidate* candidate = picks_[place].candidate;
        if (candidate == nullptr) {
            return;
        }
        std::vector<const Edge*> edges;
        for (const Edge& edge : candidate->edges) {
            if (edge.extra == extra && applies(edge)) {
                edges.push_back(&edge);
            }
        }
        std::stable_sort(edges.begin(), edges.end(), [](const Edge* a, const Edge* b) {
            return a->dependency->package->name < b->dependency->package->name;
        });
        for (const Edge* edge : edges) {
            picks_[place].edges.push_back(edge);
            follow(*edge->dependency);
        }
    }

    const Rules& rules_;
    Choose choose_;
    std::size_t python_;
    bool conda_phase_ = true;
    bool preferences_first_ = false;
    std::vector<const Dependency*> put_off_;
    Picks picks_;
    std::unordered_map<const Package*, std::size_t> places_;
    std::deque<std::pair<std::size_t, std::string>> waiting_;
};

} // namespace

Picks walk(const Graph& graph, Choose choose, std::size_t python) {
    return Walk(graph, std::move(choose), python).take();
}

std::vector<const Pick*> unloaded(const Picks& picks) {
    std::vector<const Pick*> found;
    for (const Pick& pick : picks) {
        for (const std::string& extra : pick.extras) {
            add_once(pick.package->extras, extra);
        }
        if (pick.candidate != nullptr && !pick.candidate->is_ready()) {
            found.push_back(&pick);
        }
    }
    return found;
}

void add_batch(const Pick& pick, std::vector<Candidate*>& batch) {
    constexpr std::size_t largest_batch = 256;
    Package& package = *pick.package;
    const std::size_t first_size = package.ecosystem == Ecosystem::conda ? 8 : 1;
    std::size_t more =
        std::min(first_size << 2 * std::min<std::size_t>(package.loads++, 4), largest_batch) - 1;
    batch.push_back(pick.candidate);
    auto place = std::ranges::find(package.ranking, pick.candidate->position);
    for (++place; place != package.ranking.end() && more > 0; ++place) {
        Candidate& next = package.candidates[*place];
        if (!next.is_ready() && all_allow(pick.demands, next.position) && next.is_cheap_to_load()) {
            batch.push_back(&next);
            --more;
        }
    }
}

} // namespace lockstep::resolver
