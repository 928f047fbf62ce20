#include "resolver/solve/search.hpp"

#include "base/interrupt.hpp"
#include "resolver/solve/encoding.hpp"
#include "resolver/solve/prefetch_likely.hpp"
#include "resolver/solve/walk.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::resolver {
namespace {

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
        Sat::Variables& variables = rankings.emplace_back();
        for (const std::size_t position : order) {
            variables.push_back(encoding.variable(package.candidates[position]));
        }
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
