#include "resolver/explain/obstacle.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "resolver/explain/no_candidates.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

/// A requirement that stands between a candidate and the rest of the solution, or "".
std::string clash_with(Candidate& candidate, const Picks& picks, Graph& graph) {
    for (const Edge& request : graph.root().edges) {
        if (request.dependency->package == candidate.package &&
            !request.dependency->allows(candidate.position)) {
            return fmt::format("the target asks for `{}`", request.dependency->text);
        }
    }
    for (const Pick& pick : picks) {
        for (const Edge* edge : pick.edges) {
            if (edge->dependency->package == candidate.package &&
                pick.package != candidate.package && pick.candidate->stand_in() == nullptr &&
                !edge->dependency->allows(candidate.position)) {
                return fmt::format("{} {} needs `{}`", pick.package->name,
                                   pick.candidate->version_text(), edge->dependency->text);
            }
        }
    }
    if (candidate.is_cheap_to_load()) {
        graph.load({&candidate});
    }
    // What the target cannot have at all says more than what it merely does not have.
    for (const bool is_hopeless : {true, false}) {
        for (const Edge& edge : candidate.edges) {
            const Dependency& needed = *edge.dependency;
            const Pick* pick = pick_of(*needed.package, picks);
            if (edge.always_applies() &&
                (is_hopeless ? needed.matches.empty() && !needed.is_constraint
                             : pick != nullptr && !needed.allows(pick->candidate->position))) {
                return candidate.stand_in() != nullptr ? ""
                                                       : fmt::format("it needs `{}`", needed.text);
            }
        }
    }
    return "";
}

/// Of the candidates in their order, the first that is not built for another Python, else the
/// first.
Candidate& nearest_of(const std::vector<Candidate*>& candidates, const Picks& picks, Graph& graph) {
    const auto defies_python = [&](const Edge& edge) {
        const Dependency& needed = *edge.dependency;
        if (needed.package->name != "python" && needed.package->name != "python_abi") {
            return false;
        }
        const Pick* pick = pick_of(*needed.package, picks);
        return pick != nullptr && !needed.allows(pick->candidate->position);
    };
    for (Candidate* candidate : candidates) {
        if (candidate->build() != nullptr) {
            graph.load({candidate});
        }
        if (std::ranges::none_of(candidate->edges, defies_python)) {
            return *candidate;
        }
    }
    return *candidates.front();
}

/// What ruled out the files of the release, or "" if the sources list none.
std::string refusal_of(const Wish& question, Package& package, Graph& graph) {
    const Rejection* telling = nullptr;
    for (const Rejection& each : package.rejections()) {
        const PackageVersion version =
            each.record != nullptr ? PackageVersion(each.record->version) : each.version;
        if (question.allows(question.subject.release(version)) &&
            (telling == nullptr || each.reason > telling->reason)) {
            telling = &each;
        }
    }
    if (telling != nullptr && telling->reason == Rejection::Reason::tags) {
        const TargetFacts& facts = graph.rules().spec().facts;
        return fmt::format("no wheel for {} with {}Python {}", to_string(facts.platform),
                           facts.glibc ? fmt::format("glibc {} and ", facts.glibc->str()) : "",
                           graph.scope()->abi().version.str());
    }
    return telling != nullptr ? describe_rejection(*telling, package, graph) : "";
}

/// The packages that could give the target another release. Where conda's requests or packages need
/// conda's build, no wheel can.
std::vector<Package*> suppliers_of(const Subject& subject, const Picks& picks) {
    std::vector<Package*> packages;
    for (const Pick& pick : picks) {
        if (subject_of(*pick.candidate) != subject) {
            continue;
        }
        if (std::ranges::any_of(pick.demands, [](auto* each) { return each->spec.has_value(); })) {
            return {pick.package};
        }
        add_once(packages, pick.package);
        for (Package* twin : pick.package->conda_twins) {
            add_once(packages, twin);
        }
    }
    return packages;
}

} // namespace

std::string obstacle_to(const Wish& question, const Picks& picks, Graph& graph) {
    const auto is_asked = [&](const Candidate& each) {
        return subject_of(each) == question.subject && question.allows(aligned_release(each));
    };
    const std::vector<Package*> packages = suppliers_of(question.subject, picks);
    bool is_offered = false;
    for (Package* package : packages) {
        std::vector<Candidate*> asked;
        for (const std::size_t position : package->ranking) {
            if (is_asked(package->candidates[position])) {
                asked.push_back(&package->candidates[position]);
            }
        }
        if (asked.empty()) {
            continue;
        }
        is_offered = true;
        if (std::string clash = clash_with(nearest_of(asked, picks, graph), picks, graph);
            !clash.empty()) {
            return clash;
        }
    }
    if (is_offered || packages.empty()) {
        return "it does not go with the other packages";
    }
    for (Package* package : packages) {
        const Candidate* barred = first_where(package->barred, is_asked);
        std::string refusal = refusal_of(question, *package, graph);
        // That a release would be built says less than why its wheels do not fit.
        if (barred != nullptr && (!barred->is_source() || refusal.empty())) {
            return graph.rules().wishes()->objection(*barred);
        }
        if (!refusal.empty()) {
            return refusal;
        }
    }
    // The index of one build of torch does not list the releases that are without that build.
    const auto& object = graph.rules().request().object_to_release;
    const auto release = question.release.pep440();
    if (std::string why = object && release ? object(question.subject.name, *release) : "";
        !why.empty()) {
        return why;
    }
    if (const Candidate* direct =
            first_where(packages[0]->candidates, std::mem_fn(&Candidate::is_direct))) {
        return fmt::format("it comes from `{}`", without_credentials(direct->distribution()->url));
    }
    const auto& sources = packages[0]->sources;
    return fmt::format("`{}` lacks it for {}",
                       sources.empty() ? "conda" : without_credentials(sources[0]),
                       to_string(graph.rules().spec().facts.platform));
}

} // namespace lockstep::resolver
