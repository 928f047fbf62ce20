#include "resolver/explain/trials.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "resolver/solve/stand_ins.hpp"

#include <numeric>

namespace lockstep::resolver {
namespace {

/// For a set that is smaller than the first one found. Trials are counted, not timed, so that the
/// message is the same on any machine.
constexpr std::size_t most_further_trials = 40;

bool is_fact(const Dependency& dependency) {
    const bool is_python_of_graph = !dependency.spec && !dependency.requirement;
    return is_python_of_graph || (dependency.package->is_virtual && !dependency.matches.empty());
}

const Dependency& loosened(const Dependency& request, Form form, Graph& graph) {
    if (request.requirement) {
        pypi::Requirement requirement = *request.requirement;
        requirement.specifiers = {};
        return graph.wheel_dependency(requirement);
    }
    conda::MatchSpec spec = *request.spec; // NOLINT(bugprone-unchecked-optional-access): no fact
    if (form == Form::any_version) {
        spec.version = {};
    } else {
        spec.build.clear();
    }
    return graph.conda_dependency(spec.str(), false);
}

/// Whether the pick was not read, or names a channel that nobody has looked into.
bool is_unexamined(const Pick& pick) {
    const Candidate* candidate = pick.candidate;
    const auto is_undecided = [](const Edge& edge) {
        return edge.dependency->channel == Dependency::Channel::undecided;
    };
    return failure_of(pick) != nullptr ||
           (candidate != nullptr && ((candidate->is_source() && candidate->source()->is_put_off) ||
                                     std::ranges::any_of(candidate->edges, is_undecided)));
}

/// Whether a real solve would take the picks as they are, and not solve again on another graph.
bool are_final(const Picks& picks, const Graph& graph) {
    if (std::ranges::any_of(picks, is_unexamined)) {
        return false;
    }
    Origins learnt;
    if (!contains(transformed(picks, &Pick::candidate), nullptr)) {
        heed_dodged_requirements(picks, graph, learnt);
    }
    return std::ranges::all_of(picks, [&](const Pick& pick) {
        const StandIn* stand_in = pick.candidate != nullptr ? pick.candidate->stand_in() : nullptr;
        return stand_in == nullptr ||
               std::ranges::all_of(learnt[pick.package->name].heeded, [&](const std::string& name) {
                   return contains(stand_in->heeded, name);
               });
    });
}

/// Each request alone, then each pair.
std::vector<Places> small_sets(std::size_t count, std::size_t largest) {
    std::vector<Places> sets;
    for (std::size_t first = 0; first < count; ++first) {
        sets.push_back({first});
    }
    for (std::size_t first = 0; first < count && largest > 1; ++first) {
        for (std::size_t second = first + 1; second < count; ++second) {
            sets.push_back({first, second});
        }
    }
    return sets;
}

} // namespace

Trials::Trials(std::vector<Search*> searches) : searches_(std::move(searches)) {
    std::map<std::pair<Ecosystem, std::string_view>, std::size_t> by_text;
    for (Search* search : searches_) {
        for (const Edge& edge : search->graph().root().edges) {
            const Dependency& dependency = *edge.dependency;
            if (is_fact(dependency)) {
                continue;
            }
            const auto [entry, added] = by_text.try_emplace(
                {dependency.package->ecosystem, dependency.text}, requests_.size());
            if (added) {
                requests_.push_back(&edge);
            }
            places_[&edge] = entry->second;
        }
    }
}

std::optional<std::size_t> Trials::request_of(const Edge& edge) const {
    const std::size_t* place = find_in(places_, &edge);
    return place != nullptr ? std::optional(*place) : std::nullopt;
}

Forms Trials::only(const Places& kept, const Forms& forms) {
    Forms part(forms.size(), Form::dropped);
    for (const std::size_t place : kept) {
        part[place] = forms[place];
    }
    return part;
}

Edges Trials::edges_of(Graph& graph, const Forms& forms) {
    Edges edges;
    for (const Edge& edge : graph.root().edges) {
        const auto place = request_of(edge);
        if (!place || forms[*place] == Form::written) {
            edges.push_back(&edge);
        } else if (forms[*place] != Form::dropped) {
            Edge& looser = loosened_.try_emplace({&edge, forms[*place]}, edge).first->second;
            looser.dependency = &loosened(*edge.dependency, forms[*place], graph);
            places_[&looser] = *place;
            edges.push_back(&looser);
        }
    }
    return edges;
}

const Verdict* Trials::known_fit(const Forms& forms) const {
    const auto* known = first_where(fits_, [&](const auto& fit) {
        return std::ranges::equal(forms, fit.first, [](Form asked, Form had) {
            return asked == had || asked == Form::dropped;
        });
    });
    return known != nullptr ? &known->second : nullptr;
}

Verdict Trials::run_in(Search& search, const Forms& forms) {
    if (is_spoilt_) {
        return {};
    }
    const Edges edges = edges_of(search.graph(), forms);
    std::variant<Picks, Edges> outcome;
    try {
        outcome = search.any(edges);
        if (const auto* picks = std::get_if<Picks>(&outcome);
            picks != nullptr && !are_final(*picks, search.graph())) {
            return {};
        }
    } catch (const Error&) {
        is_spoilt_ = true;
        return {};
    }
    if (const auto* picks = std::get_if<Picks>(&outcome)) {
        std::vector<const Candidate*> chosen(forms.size());
        for (const Edge* edge : edges) {
            const Pick* pick = pick_of(*edge->dependency->package, *picks);
            if (const auto place = request_of(*edge); place && pick != nullptr) {
                chosen[*place] = pick->candidate;
            }
        }
        return {.chosen = std::move(chosen)};
    }
    Places blamed;
    for (const Edge* edge : std::get<Edges>(outcome)) {
        if (const auto place = request_of(*edge)) {
            blamed.push_back(*place);
        }
    }
    // A URL that the graph lacks might have settled it.
    return search.graph().new_urls().empty() ? Verdict{.blamed = std::move(blamed)} : Verdict();
}

Verdict Trials::run(const Forms& forms) {
    if (const Verdict* known = known_fit(forms)) {
        return *known;
    }
    Places blamed;
    bool always_fails = true;
    for (Search* search : searches_) {
        Verdict verdict = run_in(*search, forms);
        if (verdict.chosen) {
            fits_.emplace_back(forms, verdict);
            return verdict;
        }
        always_fails = always_fails && verdict.blamed;
        append_all(blamed, verdict.blamed.value_or(Places()));
    }
    return always_fails ? Verdict{.blamed = sort_unique(std::move(blamed))} : Verdict();
}

bool Trials::fit_but_for(const Package& package, const Forms& forms) {
    return std::ranges::any_of(searches_, [&](Search* search) {
        Reporter silent;
        Search waiving(search->graph(), silent, package.name);
        return run_in(waiving, forms).chosen.has_value();
    });
}

Places Trials::shrink(Places blamed, const Forms& forms) {
    return irreducible(std::move(blamed),
                       [&](const Places& rest) { return run(only(rest, forms)).blamed; });
}

Places fewest_in_conflict(Trials& trials) {
    const Forms all = trials.all();
    Places every(all.size());
    std::iota(every.begin(), every.end(), std::size_t{0});
    Places found = trials.shrink(trials.run(all).blamed.value_or(every), all);
    if (found.size() < 2) {
        return found;
    }
    // A request without which the others fit is part of every conflict, which spares most trials.
    for (const std::size_t place : found) {
        Forms others = all;
        others[place] = Form::dropped;
        trials.run(others);
    }
    std::size_t count = 0;
    for (const Places& set : small_sets(all.size(), found.size() - 1)) {
        const Forms forms = Trials::only(set, all);
        if (trials.are_known_to_fit(forms)) {
            continue;
        }
        if (++count > most_further_trials) {
            break;
        }
        if (trials.run(forms).blamed) {
            return set;
        }
    }
    return found;
}

} // namespace lockstep::resolver
