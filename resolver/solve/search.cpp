#include "resolver/solve/search.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "resolver/solve/encoding.hpp"
#include "resolver/solve/walk.hpp"

#include <algorithm>
#include <utility>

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

/// Loads the likeliest candidates level by level, without a solver. Most requests hold no conflict,
/// and then one solve confirms these picks. A wrong one costs time and changes no lock.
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

std::vector<Sat::Variables> rankings_of(const Picks& picks, Encoding& encoding) {
    std::vector<Sat::Variables> rankings;
    std::set<const Package*> decided;
    for (const Pick& pick : picks) {
        const Package& package = *pick.package;
        Positions order = package.ranking;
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
        decided.insert(&package);
        rankings.push_back(transformed(order, [&](std::size_t position) {
            return encoding.variable(package.candidates[position]);
        }));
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
        if (pick.package->failure) {
            std::rethrow_exception(pick.package->failure);
        }
        // A stand-in needs its wheel's metadata only for extras.
        if (pick.candidate->failure &&
            (pick.candidate->is_distribution() || !pick.extras.empty())) {
            std::rethrow_exception(pick.candidate->failure);
        }
    }
}

/// Encodes what the graph has gained. `encoded` counts each loaded candidate's encoded edges.
void catch_up(const Graph& graph, Encoding& encoding, std::vector<std::size_t>& encoded) {
    for (std::size_t i = 0; i < graph.loaded().size(); ++i) {
        const Candidate& candidate = *graph.loaded()[i];
        if (i == encoded.size()) {
            encoded.push_back(0);
            if (!candidate.defect.empty()) {
                encoding.forbid(candidate);
            }
        }
        for (; encoded[i] < candidate.edges.size(); ++encoded[i]) {
            encoding.add_edge(candidate, candidate.edges[encoded[i]]);
        }
    }
}

} // namespace

std::optional<Picks> search(Graph& graph, Reporter& reporter) {
    Encoding encoding(graph);
    std::vector<std::size_t> encoded;
    Picks picks = prefetch_likely(graph, reporter);
    for (auto rankings = rankings_of(picks, encoding); graph.new_urls().empty();) {
        check_interrupt();
        catch_up(graph, encoding, encoded);
        if (!encoding.sat().solve(encoding.variable(graph.root()), rankings)) {
            break;
        }
        const auto chosen = [&](const Dependency& first) {
            return encoding.chosen(*first.package);
        };
        picks = walk(graph, chosen,
                     graph.scope() != nullptr ? encoding.chosen(graph.python())->position : 0);
        auto next = rankings_of(picks, encoding);
        const std::vector<Candidate*> batch = next_batch(picks, next == rankings);
        if (batch.empty() && next == rankings) {
            throw_failures(picks);
            return picks;
        }
        graph.load(batch);
        reporter.advance(batch.size());
        // Loading a conda build ranks its variants.
        rankings = batch.empty() ? std::move(next) : rankings_of(picks, encoding);
    }
    return std::nullopt;
}

} // namespace lockstep::resolver
