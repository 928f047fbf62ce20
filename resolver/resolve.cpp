#include "resolver/resolve.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "resolver/candidates/source_candidates.hpp"
#include "resolver/explain/conflict.hpp"
#include "resolver/solve/solution.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using namespace resolver;

void check_request(const TargetSpec& spec) {
    if (spec.interpreter == Interpreter::system && !spec.requests.conda.empty()) {
        throw Error(ErrorCode::invalid_input,
                    "conda packages cannot be installed beside the system's Python",
                    {fmt::format("target `{}` asks for `{}` with `interpreter = \"system\"`",
                                 spec.name, spec.requests.conda[0].str())},
                    "remove the `interpreter` line, or move the package to `pypi`");
    }
    for (const conda::MatchSpec& request : spec.requests.conda) {
        if (!request.url.empty()) {
            throw Error(
                ErrorCode::unsupported,
                fmt::format("cannot lock the conda file `{}`", without_credentials(request.url)),
                {"conda packages are locked from channels"},
                fmt::format("name its channel instead, as in `CHANNEL::{} VERSION BUILD`",
                            request.name));
        }
    }
}

void prefetch_requests(const Rules& rules) {
    for (const std::string& channel : rules.channels_for("")) {
        for (const std::string& subdir : rules.subdirs()) {
            rules.sources().channel(channel).prefetch_records(subdir, "");
        }
    }
    for (const pypi::Requirement& request : rules.spec().requests.pypi) {
        if (request.marker.empty()) {
            prefetch_project(request.name, rules);
        }
    }
}

/// The ABIs to try in turn, in the order of their best builds. A solve without wheels needs none.
std::vector<PythonAbi> abis_to_try(const Rules& rules) {
    std::vector<PythonAbi> abis;
    if (rules.spec().requests.pypi.empty()) {
        return abis;
    }
    Graph graph(rules, {});
    const Positions allowed = graph.allowed_pythons();
    for (const std::size_t position : graph.python().preference) {
        const auto abi = abi_of(*graph.python().candidates[position].record);
        if (abi && std::binary_search(allowed.begin(), allowed.end(), position) &&
            std::find(abis.begin(), abis.end(), *abi) == abis.end()) {
            abis.push_back(*abi);
        }
    }
    // A free-threaded Python is taken only when nothing else is allowed.
    if (std::any_of(abis.begin(), abis.end(),
                    [](const PythonAbi& abi) { return !abi.free_threaded; })) {
        std::erase_if(abis, [](const PythonAbi& abi) { return abi.free_threaded; });
    }
    return abis;
}

/// Loads the best distribution of each request, which may name by URL what no index has.
void look_for_urls(Graph& graph) {
    std::vector<Candidate*> best;
    for (const Edge& edge : graph.root().edges) {
        Package& package = *edge.dependency->package;
        for (const std::size_t position : package.preference) {
            if (Candidate& candidate = package.candidates[position];
                candidate.is_distribution() && edge.dependency->allows(position)) {
                best.push_back(&candidate);
                break;
            }
        }
    }
    graph.load(best);
}

/// One solve for one ABI, repeated while it learns where projects may come from.
class Attempt {
public:
    Attempt(const Rules& rules, const std::optional<PythonAbi>& abi, Reporter& reporter) {
        do {
            graph_ = std::make_unique<Graph>(rules, origins_);
            if (abi) {
                graph_->choose_abi(*abi);
            }
            graph_->add_requests();
            picks_ = search(*graph_, reporter);
        } while (picks_ ? withdraw_origins(*picks_) : learn_urls());
    }

    Graph& graph() { return *graph_; }
    const std::optional<Picks>& picks() const { return picks_; }

private:
    bool learn_urls() {
        if (graph_->new_urls().empty()) {
            look_for_urls(*graph_);
        }
        for (const auto& [project, url] : graph_->new_urls()) {
            origins_[project].urls[url] = true;
        }
        return !graph_->new_urls().empty();
    }

    /// Bars what the solution took without a right to it: a URL that none of its packages names,
    /// or conda's build in place of the index to which the project is tied.
    bool withdraw_origins(const Picks& picks) {
        bool withdrawn = false;
        for (const Pick& pick : picks) {
            const std::string& name = pick.package->name;
            if (is_fall_back(pick, picks) &&
                graph_->rules().spec().sources.package_index.contains(name)) {
                origins_[name].stand_ins = false;
                withdrawn = true;
            }
            const auto names_url = [](const Dependency* demand) {
                return demand->requirement && !demand->requirement->url.empty();
            };
            auto& urls = origins_[name].urls;
            if (const auto url = urls.find(pick.candidate->url);
                url != urls.end() && url->second &&
                std::none_of(pick.demands.begin(), pick.demands.end(), names_url)) {
                url->second = false;
                withdrawn = true;
            }
        }
        return withdrawn;
    }

    Origins origins_;
    std::unique_ptr<Graph> graph_;
    std::optional<Picks> picks_;
};

/// The requests that are new to the lock and did not get their best version.
std::vector<const Pick*> short_of_their_best(const Picks& picks, const Graph& graph) {
    const Rules& rules = graph.rules();
    std::vector<const Pick*> found;
    for (const Pick& pick : picks) {
        const Package& package = *pick.package;
        const LockedPackage* pin = package.ecosystem == Ecosystem::conda
                                       ? rules.conda_pin(package.name)
                                       : rules.project_pin(package.name);
        const auto& requests = graph.root().edges;
        const auto request = std::find_if(requests.begin(), requests.end(), [&](const Edge& edge) {
            return edge.dependency->package == &package;
        });
        const std::string version = pick.candidate->version_text();
        if (request == requests.end() || rules.is_upgraded(package.name) ||
            (pin != nullptr && pin->version.str() == version)) {
            continue;
        }
        const auto best =
            std::find_if(package.preference.begin(), package.preference.end(),
                         [&](std::size_t at) { return request->dependency->allows(at); });
        if (best != package.preference.end() &&
            package.candidates[*best].version_text() != version) {
            found.push_back(&pick);
        }
    }
    return found;
}

/// Tells of the requests that would be newer but for the pins of other packages.
void tell_of_held_back(const Picks& picks, Graph& graph, Solution& solution, Reporter& reporter) {
    ResolveRequest freed = graph.rules().request();
    if (freed.previous == nullptr || !freed.identify_files) {
        return;
    }
    const std::vector<const Pick*> held = short_of_their_best(picks, graph);
    if (held.empty()) {
        return;
    }
    for (const Pick* pick : held) {
        freed.upgrade.push_back(pick->package->name);
    }
    const Rules rules(freed, graph.rules().sources());
    const auto abi = graph.scope() != nullptr ? std::optional(graph.scope()->abi()) : std::nullopt;
    try {
        const Attempt trial(rules, abi, reporter);
        for (const Pick& other : trial.picks().value_or(Picks())) {
            for (const Pick* pick : held) {
                const std::string& name = pick->package->name;
                if (other.package->name == name &&
                    other.package->ecosystem == pick->package->ecosystem &&
                    other.candidate->position < pick->candidate->position &&
                    other.candidate->version_text() != pick->candidate->version_text()) {
                    solution.notices.push_back(
                        {false, fmt::format("{0} {1} keeps the other locked versions; `lockstep "
                                            "lock --upgrade-package {0}` moves them for {0} {2}",
                                            name, pick->candidate->version_text(),
                                            other.candidate->version_text())});
                }
            }
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch)
        // The trial reads what the lock does not need, so it must not make locking fail.
    }
}

Solution solution_of(const Picks& picks, Graph& graph, Reporter& reporter) {
    Solution solution = write_solution(picks, graph);
    tell_of_held_back(picks, graph, solution, reporter);
    return solution;
}

std::vector<const Candidate*> sdist_fall_backs(const Picks& picks, const TargetSpec& spec) {
    std::vector<const Candidate*> sdists;
    for (const Pick& pick : picks) {
        if (is_sdist_fall_back(pick, spec)) {
            sdists.push_back(pick.candidate);
        }
    }
    return sdists;
}

/// While no Python is locked, an older one that spares builds is better than the newest.
std::optional<Solution> with_fewer_builds(const Picks& picks, const Rules& rules,
                                          std::span<const PythonAbi> abis, Reporter& reporter) {
    const auto sdists = sdist_fall_backs(picks, rules.spec());
    for (const PythonAbi& abi : abis) {
        if (rules.conda_pin("python") != nullptr ||
            std::none_of(sdists.begin(), sdists.end(), [&](const Candidate* sdist) {
                return has_wheel_for(*sdist, rules.spec().facts, abi);
            })) {
            continue;
        }
        Attempt attempt(rules, abi, reporter);
        if (const auto& other = attempt.picks();
            other && sdist_fall_backs(*other, rules.spec()).size() < sdists.size()) {
            return solution_of(*other, attempt.graph(), reporter);
        }
    }
    return std::nullopt;
}

/// `older` are the ABIs that come after the attempt's own.
Solution best_solution(const Picks& picks, Graph& graph, const Rules& rules,
                       std::span<const PythonAbi> older, Reporter& reporter) {
    auto better = with_fewer_builds(picks, rules, older, reporter);
    return better ? std::move(*better) : solution_of(picks, graph, reporter);
}

Resolution resolve_with_reader(const ResolveRequest& request, Sources& sources,
                               Reporter& reporter) {
    check_request(request.spec);
    const Rules rules(request, sources);
    prefetch_requests(rules);
    const std::vector<PythonAbi> abis = abis_to_try(rules);
    Attempt first(rules, abis.empty() ? std::nullopt : std::optional(abis[0]), reporter);
    if (const auto& picks = first.picks()) {
        if (abis.empty() && !request.spec.requests.pypi.empty()) {
            return Conflict{
                {"wheels are locked only for CPython, and the channels have none that fits"},
                "check `python` and `channels` in lockstep.toml",
                {"python"}};
        }
        return best_solution(*picks, first.graph(), rules,
                             std::span(abis).subspan(abis.empty() ? 0 : 1), reporter);
    }
    std::vector<std::string> others;
    for (std::size_t i = 1; i < abis.size(); ++i) {
        Attempt attempt(rules, abis[i], reporter);
        if (const auto& picks = attempt.picks()) {
            return best_solution(*picks, attempt.graph(), rules, std::span(abis).subspan(i + 1),
                                 reporter);
        }
        others.push_back(abis[i].version.str());
    }
    Conflict conflict = explain_conflict(first.graph());
    if (!others.empty()) {
        conflict.causes.push_back(
            fmt::format("nothing fits with Python {} either", list_in_words(others, "or")));
    }
    return conflict;
}

} // namespace

Resolution resolve(const ResolveRequest& request, Sources& sources, Reporter& reporter) {
    if (request.source_reader != nullptr) {
        return resolve_with_reader(request, sources, reporter);
    }
    RecordedSources recorded(request.previous != nullptr ? std::vector{request.previous}
                                                         : std::vector<const LockedTarget*>());
    ResolveRequest with_reader = request;
    with_reader.source_reader = &recorded;
    return resolve_with_reader(with_reader, sources, reporter);
}

} // namespace lockstep
