#include "resolver/search.hpp"

#include "base/interrupt.hpp"
#include "resolver/encoding.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::resolver {
namespace {

/// Whether the package is decided before those that are new to the lock or have to move: it can
/// keep its locked version, or has the right to displace others.
bool goes_first(const Dependency& dependency, const Rules& rules) {
    const Package& package = *dependency.package;
    const bool conda = package.ecosystem == Ecosystem::conda;
    if (rules.is_upgraded(package.name) ||
        (conda ? package.name == "python" : rules.request().conda_only.contains(package.name))) {
        return true;
    }
    const LockedPackage* pin =
        conda ? rules.conda_pin(package.name) : rules.project_pin(package.name);
    if (pin == nullptr) {
        return false;
    }
    const auto release = pypi::Version::try_parse_lenient(pin->version);
    return std::any_of(dependency.matches.begin(), dependency.matches.end(), [&](std::size_t at) {
        const Candidate& candidate = package.candidates[at];
        return conda ? candidate.record->version.str() == pin->version
                     : release && candidate.version.without_local() == release->without_local();
    });
}

/// Reads a solution off the last solve by following edges from the root. Whatever else libsolv
/// set to true is not needed.
class Walk {
public:
    Walk(Graph& graph, Encoding& encoding) : rules_(graph.rules()), encoding_(encoding) {
        if (graph.scope() != nullptr) {
            python_ = encoding.chosen(graph.python())->position;
        }
        for (const Ecosystem ecosystem : {Ecosystem::conda, Ecosystem::pypi}) {
            conda_phase_ = ecosystem == Ecosystem::conda;
            pins_first_ = rules_.request().previous != nullptr;
            for (const Edge& edge : graph.root().edges) {
                if (edge.dependency->package->ecosystem == ecosystem && applies(edge)) {
                    follow(*edge.dependency);
                }
            }
            expand_waiting();
            pins_first_ = false;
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
        if (pins_first_ && !places_.contains(&package) && !goes_first(dependency, rules_)) {
            put_off_.push_back(&dependency);
            return;
        }
        const auto [entry, added] = places_.try_emplace(&package, picks_.size());
        const std::size_t place = entry->second;
        if (added) {
            picks_.push_back({.package = &package,
                              .candidate = encoding_.chosen(package),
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
    Encoding& encoding_;
    std::size_t python_ = 0;
    bool conda_phase_ = true;
    bool pins_first_ = false;
    std::vector<const Dependency*> put_off_;
    Picks picks_;
    std::unordered_map<const Package*, std::size_t> places_;
    std::deque<std::pair<std::size_t, std::string>> waiting_;
};

std::vector<Sat::Variables> preferences_of(const Picks& picks, Encoding& encoding) {
    std::vector<Sat::Variables> preferences;
    std::set<const Package*> decided;
    for (const Pick& pick : picks) {
        const Package& package = *pick.package;
        Positions order = package.preference;
        if (package.conda_twins.size() > 1) {
            // A conda package that is there already serves, rather than bring in a second name.
            std::stable_partition(order.begin(), order.end(), [&](std::size_t position) {
                const Package* twin = package.candidates[position].stand_in;
                return twin == nullptr || decided.contains(twin) ||
                       std::none_of(package.conda_twins.begin(), package.conda_twins.end(),
                                    [&](const Package* other) { return decided.contains(other); });
            });
        }
        decided.insert(&package);
        Sat::Variables& variables = preferences.emplace_back();
        for (const std::size_t position : order) {
            variables.push_back(encoding.variable(package.candidates[position]));
        }
    }
    return preferences;
}

/// The chosen candidate and the next best ones, twice as many each time that the package misses,
/// so that backtracking through n releases takes about log n rounds. Source code is never read
/// ahead.
void add_batch(const Pick& pick, std::vector<Candidate*>& batch) {
    Package& package = *pick.package;
    const std::size_t first_size = package.ecosystem == Ecosystem::conda ? 8 : 1;
    std::size_t more = (first_size << std::min<std::size_t>(package.loads++, 9)) - 1;
    batch.push_back(pick.candidate);
    auto place =
        std::find(package.preference.begin(), package.preference.end(), pick.candidate->position);
    for (++place; place != package.preference.end() && more > 0; ++place) {
        Candidate& next = package.candidates[*place];
        const auto allowed = [&](const Dependency* demand) {
            return demand->allows(next.position);
        };
        if (next.is_ready() || next.is_source() ||
            !std::all_of(pick.demands.begin(), pick.demands.end(), allowed)) {
            continue;
        }
        const bool needs_file =
            next.file != nullptr && (next.is_wheel() || !package.extras.empty());
        if (!needs_file || next.index->has_cheap_metadata(*next.file)) {
            batch.push_back(&next);
            --more;
        }
    }
}

std::vector<Candidate*> unloaded(const Picks& picks) {
    std::vector<Candidate*> batch;
    for (const Pick& pick : picks) {
        auto& known = pick.package->extras;
        for (const std::string& extra : pick.extras) {
            if (std::find(known.begin(), known.end(), extra) == known.end()) {
                known.push_back(extra);
            }
        }
        if (pick.candidate != nullptr && !pick.candidate->is_ready()) {
            add_batch(pick, batch);
        }
    }
    return batch;
}

void throw_failures(const Picks& picks) {
    for (const Pick& pick : picks) {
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
    Encoding encoding(graph.scope() != nullptr ? &graph.python() : nullptr);
    std::vector<std::size_t> encoded;
    Picks picks;
    for (const Edge& edge : graph.root().edges) {
        if (picks.empty() || picks.back().package != edge.dependency->package) {
            picks.push_back({.package = edge.dependency->package});
        }
    }
    for (auto preferences = preferences_of(picks, encoding); graph.new_urls().empty();) {
        check_interrupt();
        catch_up(graph, encoding, encoded);
        if (!encoding.sat().solve(encoding.variable(graph.root()), preferences)) {
            break;
        }
        picks = Walk(graph, encoding).take();
        const std::vector<Candidate*> batch = unloaded(picks);
        graph.load(batch);
        reporter.advance(batch.size());
        auto next = preferences_of(picks, encoding);
        if (batch.empty() && next == preferences) {
            throw_failures(picks);
            return picks;
        }
        preferences = std::move(next);
    }
    return std::nullopt;
}

} // namespace lockstep::resolver
