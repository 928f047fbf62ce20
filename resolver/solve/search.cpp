#include "resolver/solve/search.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "resolver/solve/yielding.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace lockstep::resolver {
namespace {

/// The candidate for a package, given the first demand on it; null if there is none.
using Choose = std::function<Candidate*(const Dependency&)>;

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
    Walk(const Graph& graph, const Edges& requests, Choose choose, std::size_t python,
         const Yielding& yielding)
        : rules_(graph.rules()), choose_(std::move(choose)), python_(python), yielding_(yielding) {
        for (const Ecosystem ecosystem : {Ecosystem::conda, Ecosystem::pypi}) {
            conda_phase_ = ecosystem == Ecosystem::conda;
            preferences_first_ = rules_.request().previous != nullptr;
            for (const Edge* edge : requests) {
                if (edge->dependency->package->ecosystem == ecosystem && applies(*edge)) {
                    visit(std::nullopt, *edge);
                }
            }
            expand_waiting();
            preferences_first_ = false;
            for (const Dependency* dependency : std::exchange(put_off_, {})) {
                follow(*dependency);
            }
            expand_waiting();
        }
        // These wait for one another, or for a wheel that is no longer needed.
        while (!yielded_.empty()) {
            const Dependency* first = yielded_.front();
            yielded_.erase(yielded_.begin());
            follow(*first);
            expand_waiting();
        }
        for (const Dependency* dependency : yielded_by_conda_) {
            credit_to_conda(*dependency);
        }
    }

    Picks take() { return std::move(picks_); }

private:
    /// The place of the pick that has an edge; nothing for the root.
    using Owner = std::optional<std::size_t>;

    bool applies(const Edge& edge) const {
        return !edge.dependency->is_constraint &&
               !std::binary_search(edge.unless_python.begin(), edge.unless_python.end(), python_);
    }

    /// An edge whose condition the picks do not meet so far waits for later ones.
    void visit(Owner owner, const Edge& edge) {
        const auto is_met = [this](const Dependency* test) {
            const std::size_t* place = find_in(places_, test->package);
            const Candidate* candidate = place != nullptr ? picks_[*place].candidate : nullptr;
            return candidate != nullptr && test->allows(candidate->position);
        };
        if (!std::ranges::all_of(edge.when, is_met)) {
            dormant_.emplace_back(owner, &edge);
            return;
        }
        if (owner) {
            picks_[*owner].edges.push_back(&edge);
        }
        if (owner && must_yield(*edge.dependency)) {
            yielded_.push_back(edge.dependency);
            if (conda_phase_) {
                yielded_by_conda_.push_back(edge.dependency);
            }
        } else {
            follow(*edge.dependency);
        }
    }

    bool must_yield(const Dependency& dependency) const {
        const auto is_decided = [this](const Package* each) { return places_.contains(each); };
        const auto wheels = yielding_.waits.find(dependency.package);
        return wheels != yielding_.waits.end() && !is_decided(dependency.package) &&
               !std::ranges::all_of(wheels->second, is_decided);
    }

    void resume_yielded() {
        for (const Dependency* dependency : std::exchange(yielded_, {})) {
            if (must_yield(*dependency)) {
                yielded_.push_back(dependency);
            } else {
                follow(*dependency);
            }
        }
    }

    void credit_to_conda(const Dependency& dependency) {
        Pick& pick = picks_[places_.at(dependency.package)];
        if (!std::exchange(pick.from_conda_requests, true)) {
            for (const Edge* edge : pick.edges) {
                credit_to_conda(*edge->dependency);
            }
        }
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
        for (const std::string& extra : dependency.extras()) {
            if (picks_[place].extras.insert(extra).second) {
                waiting_.emplace_back(place, extra);
            }
        }
        resume_yielded();
    }

    void expand_waiting() {
        do {
            for (; !waiting_.empty(); waiting_.pop_front()) {
                expand(waiting_.front().first, waiting_.front().second);
            }
            for (const auto& [owner, edge] : std::exchange(dormant_, {})) {
                visit(owner, *edge);
            }
        } while (!waiting_.empty());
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
            visit(place, *edge);
        }
    }

    const Rules& rules_;
    Choose choose_;
    std::size_t python_;
    const Yielding& yielding_;
    bool conda_phase_ = true;
    bool preferences_first_ = false;
    std::vector<const Dependency*> put_off_;
    std::vector<const Dependency*> yielded_;
    std::vector<const Dependency*> yielded_by_conda_;
    std::vector<std::pair<Owner, const Edge*>> dormant_;
    Picks picks_;
    std::unordered_map<const Package*, std::size_t> places_;
    std::deque<std::pair<std::size_t, std::string>> waiting_;
};

/// Follows edges from the requests through the chosen candidates. Whatever else may be chosen is
/// not needed. `python` is the place of the Python for which markers are read.
Picks walk(const Graph& graph, const Edges& requests, Choose choose, std::size_t python,
           const Yielding& yielding = {}) {
    return Walk(graph, requests, std::move(choose), python, yielding).take();
}

/// The picks whose candidates lack edges. Notes their extras in their packages.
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

/// Adds the chosen candidate and the next best ones, four times as many each time that the package
/// misses, so that backtracking through n releases takes few rounds.
///
/// Where another pick demands this very release, the next will be wanted with that pick's next. So
/// from the second miss on, the batch goes beyond the demands: freely for conda's builds, and by a
/// number that only doubles for wheels, which cost a request each.
void add_batch(const Pick& pick, std::vector<Candidate*>& batch) {
    constexpr std::size_t largest_batch = 256;
    Package& package = *pick.package;
    const bool is_conda = package.ecosystem == Ecosystem::conda;
    const std::size_t misses = std::min<std::size_t>(package.loads++, 8);
    std::size_t more = std::min(std::size_t{is_conda ? 8U : 1U} << 2 * misses, largest_batch) - 1;
    std::size_t beyond = is_conda && misses > 0 ? more : (std::size_t{1} << misses) - 1;
    batch.push_back(pick.candidate);
    auto place = std::ranges::find(package.ranking, pick.candidate->position);
    for (++place; place != package.ranking.end() && more > 0; ++place) {
        Candidate& next = package.candidates[*place];
        if (next.is_ready()) {
            continue;
        }
        if (const bool is_allowed = all_allow(pick.demands, next.position);
            (is_allowed || beyond > 0) && next.is_cheap_to_load()) {
            batch.push_back(&next);
            beyond -= is_allowed ? 0 : 1;
            --more;
        }
    }
}

/// Gives each package its best candidate that meets what the last walk demanded of it.
class LikelyPicks {
public:
    LikelyPicks(const Graph& graph, const Edges& requests) : graph_(graph), edges_(requests) {
        for (const Edge* edge : requests) {
            if (always_applies(*edge)) {
                requests_.emplace(edge->dependency->package, edge->dependency);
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
            graph_, edges_,
            [this](const Dependency& first) { return chosen_[first.package] = best(first); },
            python);
        for (const Pick& pick : picks) {
            demands_[pick.package] = pick.demands;
        }
        return picks;
    }

private:
    static bool always_applies(const Edge& edge) {
        return edge.always_applies() && !edge.dependency->is_constraint;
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
    const Edges& edges_;
    std::unordered_map<const Package*, const Dependency*> requests_;
    std::unordered_set<const Package*> backtracking_;
    std::unordered_map<const Package*, std::vector<const Dependency*>> demands_;
    std::unordered_map<const Package*, Candidate*> chosen_;
};

/// Loads the likeliest candidates level by level, without a solver. Most requests hold no conflict,
/// and then one solve confirms these picks. A wrong one costs time and changes no lock.
Picks prefetch_likely(Graph& graph, const Edges& requests, Reporter& reporter) {
    for (LikelyPicks likely(graph, requests);;) {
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

std::vector<Sat::Variables> rankings_of(const Picks& picks, Encoding& encoding,
                                        const Yielding& yielding) {
    std::vector<Sat::Variables> rankings;
    std::set<const Package*> decided;
    for (const Pick& pick : picks) {
        const Package& package = *pick.package;
        Positions order = package.ranking;
        if (yielding.prefers_conda(package)) {
            std::stable_partition(order.begin(), order.end(), [&](std::size_t position) {
                return package.candidates[position].twin() != nullptr;
            });
        }
        if (package.conda_twins.size() > 1) {
            // A conda package that is there already serves, rather than bring in a second name.
            std::stable_partition(order.begin(), order.end(), [&](std::size_t position) {
                const Package* twin = package.candidates[position].twin();
                return twin == nullptr || decided.contains(twin) ||
                       std::ranges::none_of(package.conda_twins, [&](const Package* other) {
                           return decided.contains(other);
                       });
            });
        }
        for (const auto& [giver, positions] : yielding.concessions) {
            if (giver == &package) {
                std::ranges::stable_partition(order, [&preferred = positions](std::size_t at) {
                    return std::ranges::binary_search(preferred, at);
                });
            }
        }
        decided.insert(&package);
        rankings.push_back(encoding.variables(package, order));
    }
    return rankings;
}

/// What to load after a solve. Reading a source package may run its code, so that waits until it
/// was chosen in its right order and nothing else is left to learn.
std::vector<Candidate*> next_batch(const Picks& picks, bool is_settled) {
    std::vector<Candidate*> batch;
    Candidate* source = nullptr;
    for (const Pick* pick : unloaded(picks)) {
        if (!pick->candidate->is_source() || pick->candidate->loaded) {
            add_batch(*pick, batch);
        } else if (source == nullptr) {
            source = pick->candidate;
        }
    }
    return batch.empty() && is_settled && source != nullptr ? std::vector{source} : batch;
}

/// The picks after a withheld package are not settled, so their failures do not count.
void throw_failures(const Picks& picks) {
    for (const Pick& pick : picks) {
        if (pick.package->is_withheld) {
            return;
        }
        if (const std::exception_ptr failure = failure_of(pick)) {
            std::rethrow_exception(failure);
        }
    }
}

} // namespace

const Pick* pick_of(const Package& package, const Picks& picks) {
    return first_where(picks, [&](const Pick& pick) { return pick.package == &package; });
}

std::exception_ptr failure_of(const Pick& pick) {
    if (pick.package->failure || pick.candidate == nullptr) {
        return pick.package->failure;
    }
    // A stand-in needs its wheel's metadata only for extras.
    return pick.candidate->is_distribution() || !pick.extras.empty() ? pick.candidate->failure
                                                                     : nullptr;
}

/// Encodes what the graph has gained. The root comes first, and its edges are assumed instead.
void Search::catch_up() {
    for (std::size_t i = 0; i + 1 < graph_.loaded().size(); ++i) {
        const Candidate& candidate = *graph_.loaded()[i + 1];
        if (i == encoded_.size()) {
            encoded_.push_back(0);
            if (!candidate.defect.empty()) {
                encoding_.forbid(candidate);
            }
        }
        for (; encoded_[i] < candidate.edges.size(); ++encoded_[i]) {
            encoding_.add_edge(candidate, candidate.edges[encoded_[i]]);
        }
    }
}

bool Search::settle(const Edges& requests, Picks& picks, Goal goal) {
    const Sat::Variables assumed =
        transformed(requests, [this](const Edge* edge) { return encoding_.request(*edge); });
    const auto chosen = [this](const Dependency& first) {
        return encoding_.chosen(*first.package);
    };
    for (auto rankings = rankings_of(picks, encoding_, yielding_);
         goal == Goal::any || graph_.new_urls().empty();) {
        check_interrupt();
        catch_up();
        if (!encoding_.sat().solve(assumed, rankings)) {
            break;
        }
        picks = walk(graph_, requests, chosen,
                     graph_.scope() != nullptr ? encoding_.chosen(graph_.python())->position : 0,
                     yielding_);
        auto next = rankings_of(picks, encoding_, yielding_);
        const std::vector<Candidate*> batch = next_batch(picks, next == rankings);
        if (batch.empty() && (next == rankings || (goal == Goal::any && unloaded(picks).empty()))) {
            return true;
        }
        graph_.load(batch);
        reporter_.advance(batch.size());
        // Loading a conda build ranks its variants.
        rankings = batch.empty() ? std::move(next) : rankings_of(picks, encoding_, yielding_);
    }
    return false;
}

bool Search::settle_yielding(const Edges& requests, Picks& picks) {
    do {
        if (!settle(requests, picks, Goal::best)) {
            return false;
        }
    } while (revise_yielding(picks, graph_, yielding_));
    throw_failures(picks);
    return true;
}

std::optional<Picks> Search::best() {
    const Edges requests = transformed(graph_.root().edges, [](const Edge& edge) { return &edge; });
    Picks picks = prefetch_likely(graph_, requests, reporter_);
    if (!settle_yielding(requests, picks)) {
        return std::nullopt;
    }
    for (const Edge* request : requests) {
        const Package& gainer = *request->dependency->package;
        const Yielding before = yielding_;
        if (!concede_to(gainer, picks, graph_, yielding_)) {
            continue;
        }
        Picks trial = picks;
        if (!settle_yielding(requests, trial)) {
            return std::nullopt;
        }
        if (concession_pays(gainer, picks, trial, graph_, yielding_)) {
            picks = std::move(trial);
        } else {
            yielding_ = before;
        }
    }
    return picks;
}

std::variant<Picks, Edges> Search::any(const Edges& requests) {
    if (Picks picks = LikelyPicks(graph_, requests).next_walk();
        settle(requests, picks, Goal::any)) {
        return picks;
    }
    return transformed(encoding_.sat().blamed(), [&](std::size_t at) { return requests[at]; });
}

} // namespace lockstep::resolver
