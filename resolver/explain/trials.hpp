#pragma once

#include "resolver/explain/irreducible.hpp"
#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// How a request takes part in a trial.
enum class Form { written, any_version, any_build, dropped };
using Forms = std::vector<Form>; ///< by request

/// What a trial showed. It may show neither that the requests fit nor that they conflict, as when
/// a source fails on a package that only the trial needs.
struct Verdict {
    /// If they fit, what each request got; null for one that was dropped or is not listed.
    std::optional<std::vector<const Candidate*>> chosen;
    /// If they conflict, those that are enough for it.
    std::optional<Places> blamed;
};

/// Solves for parts and looser forms of a manifest's requests, on the graphs of a solve that
/// failed, so that nothing is listed, encoded or learnt twice.
///
/// The target's facts are no requests, and hold in every trial. With wheels, a graph's Python is
/// such a fact, and requests fit if they do so in any of the graphs.
class Trials {
public:
    /// There is a search for each Python that the manifest allows.
    explicit Trials(std::vector<Search*> searches);

    const Rules& rules() const { return searches_[0]->graph().rules(); }
    /// In the order of decision. Each is the edge of the first graph that has the request.
    const std::vector<const Edge*>& requests() const { return requests_; }
    /// Which request an edge of any graph's root is; nothing for a fact.
    std::optional<std::size_t> request_of(const Edge& edge) const;

    Forms all() const { return Forms(requests_.size(), Form::written); }
    /// `forms` with all but these requests dropped.
    static Forms only(const Places& kept, const Forms& forms);
    /// The graph's facts, and its requests in these forms.
    Edges edges_of(Graph& graph, const Forms& forms);

    Verdict run(const Forms& forms);
    /// Whether an earlier trial has shown that they fit.
    bool are_known_to_fit(const Forms& forms) const { return known_fit(forms) != nullptr; }
    /// Whether they would fit if the package gave whatever is asked of it.
    bool fit_but_for(const Package& package, const Forms& forms);
    /// Of requests that conflict in these forms, a part that conflicts and that needs each member.
    Places shrink(Places blamed, const Forms& forms);

private:
    const Verdict* known_fit(const Forms& forms) const;
    Verdict run_in(Search& search, const Forms& forms);

    std::vector<Search*> searches_;
    std::vector<const Edge*> requests_;
    std::unordered_map<const Edge*, std::size_t> places_;
    std::map<std::pair<const Edge*, Form>, Edge> loosened_;
    std::vector<std::pair<Forms, Verdict>> fits_;
    bool is_spoilt_ = false; ///< a graph may be half loaded, so no more trials can be trusted
};

/// Requests that conflict, and no longer do if any one is dropped. Where several sets are like
/// that, one of one or two requests is preferred.
Places fewest_in_conflict(Trials& trials);

} // namespace lockstep::resolver
