#include "resolver/resolve.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "resolver/explain/conflict.hpp"
#include "resolver/explain/obstacle.hpp"
#include "resolver/solve/old_sdists.hpp"
#include "resolver/solve/sdist_fall_back.hpp"
#include "resolver/solve/solution.hpp"

#include <algorithm>
#include <deque>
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
    rules.prefetch_channels();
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
    for (const std::size_t position : graph.python().ranking) {
        const auto abi = abi_of(*graph.python().candidates[position].record());
        if (abi && std::ranges::binary_search(allowed, position)) {
            add_once(abis, *abi);
        }
    }
    // A free-threaded Python is taken only when nothing else is allowed.
    if (std::ranges::any_of(abis, [](const PythonAbi& abi) { return !abi.free_threaded; })) {
        std::erase_if(abis, [](const PythonAbi& abi) { return abi.free_threaded; });
    }
    return abis;
}

/// The requests that are new to the lock and did not get their best version.
std::vector<const Pick*> short_of_their_best(const Picks& picks, const Graph& graph) {
    const Rules& rules = graph.rules();
    std::vector<const Pick*> found;
    for (const Pick& pick : picks) {
        const Package& package = *pick.package;
        const Edge* request = first_where(graph.root().edges, [&](const Edge& edge) {
            return edge.dependency->package == &package;
        });
        const std::string version = pick.candidate->version_text();
        if (request == nullptr || rules.request().upgrades(package.name) ||
            (package.preference != nullptr && package.preference->version.str() == version)) {
            continue;
        }
        if (const Candidate* best = request->dependency->best();
            best != nullptr && best->version_text() != version) {
            found.push_back(&pick);
        }
    }
    return found;
}

/// Tells of the requests that would be newer but for the preferences for other packages.
void tell_of_held_back(Attempt& attempt, Solution& solution, Reporter& reporter) {
    const Graph& graph = attempt.graph();
    ResolveRequest freed = graph.rules().request();
    if (freed.previous == nullptr || !freed.identify_files) {
        return;
    }
    const std::vector<const Pick*> held = short_of_their_best(attempt.picks(), graph);
    if (held.empty()) {
        return;
    }
    for (const Pick* pick : held) {
        freed.upgrade.push_back(pick->package->name);
    }
    const Rules rules(freed, graph.rules().sources(), graph.rules().withheld());
    const auto abi = graph.scope() != nullptr ? std::optional(graph.scope()->abi()) : std::nullopt;
    std::optional<Attempt> trial;
    try {
        trial = solve_sparing_old_sdists(rules, abi, reporter);
    } catch (const Error&) {
        return; // The trial reads what the lock does not need, so it must not make locking fail.
    }
    if (trial->needs_withheld()) {
        return;
    }
    for (const Pick& other : trial->picks()) {
        for (const Pick* pick : held) {
            const Package& package = *pick->package;
            if (other.package->name == package.name &&
                other.package->ecosystem == package.ecosystem &&
                other.candidate->position < pick->candidate->position &&
                other.candidate->version_text() != pick->candidate->version_text() &&
                !is_told_already(package, rules)) {
                solution.tell(fmt::format("{0} {1} keeps the other locked versions; `lockstep lock "
                                          "--upgrade-package {0}` moves them for {0} {2}",
                                          package.name, pick->candidate->version_text(),
                                          other.candidate->version_text()));
            }
        }
    }
}

Resolution solution_of(Attempt& attempt, Reporter& reporter) {
    Solution solution = write_solution(attempt.picks(), attempt.graph());
    tell_of_held_back(attempt, solution, reporter);
    if (const auto& alignment = attempt.graph().rules().request().alignment) {
        // Aligning must not cost a target what it asks for.
        if (solution.shortfall && alignment->questions.empty()) {
            return *solution.shortfall;
        }
        solution.answers = transformed(alignment->questions, [&](const Wish& question) {
            return obstacle_to(question, attempt.picks(), attempt.graph());
        });
    }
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

/// The attempt's solution, unless no Python is locked and one of the `older` ABIs spares builds.
/// Gives nothing if a withheld project is needed.
std::optional<Resolution> best_solution(Attempt& attempt, const Rules& rules,
                                        std::span<const PythonAbi> older, Reporter& reporter) {
    if (attempt.needs_withheld()) {
        return std::nullopt;
    }
    const auto sdists = sdist_fall_backs(attempt.picks(), rules.spec());
    for (const PythonAbi& abi : older) {
        const auto has_wheel = [&](const Candidate* sdist) {
            return has_wheel_for(*sdist, rules.spec().facts, abi);
        };
        if (rules.preference(Ecosystem::conda, "python") != nullptr || rules.wishes() != nullptr ||
            std::ranges::none_of(sdists, has_wheel)) {
            continue;
        }
        Attempt other = solve_sparing_old_sdists(rules, abi, reporter);
        if (other.needs_withheld()) {
            return std::nullopt;
        }
        if (other.is_solved() &&
            sdist_fall_backs(other.picks(), rules.spec()).size() < sdists.size()) {
            return solution_of(other, reporter);
        }
    }
    return solution_of(attempt, reporter);
}

/// The newest Python, apart from the `tried` ones, with which the request has a solution, or "".
std::string other_python(const Rules& rules, const std::vector<PythonAbi>& tried,
                         Reporter& reporter) try {
    ResolveRequest freed = rules.request();
    if (freed.spec.python.empty() || freed.build) {
        return "";
    }
    freed.spec.python.clear();
    const Rules free_rules(freed, rules.sources(), rules.withheld());
    for (const PythonAbi& abi : abis_to_try(free_rules)) {
        if (!contains(tried, abi) &&
            solve_sparing_old_sdists(free_rules, abi, reporter).is_solved()) {
            return abi.version.str();
        }
    }
    return "";
} catch (const Error&) {
    return ""; // Advice does without what the solve did not need.
}

} // namespace

std::optional<Resolution> resolve_without(const std::set<std::string>& withheld,
                                          const ResolveRequest& request, Sources& sources,
                                          Reporter& reporter) {
    check_request(request.spec);
    const Rules rules(request, sources, withheld);
    prefetch_requests(rules);
    const std::vector<PythonAbi> abis = abis_to_try(rules);
    std::deque<Attempt> attempts;
    Attempt& first = attempts.emplace_back(solve_sparing_old_sdists(
        rules, abis.empty() ? std::nullopt : std::optional(abis[0]), reporter));
    if (first.is_solved()) {
        if (abis.empty() && !request.spec.requests.pypi.empty()) {
            return Conflict{
                .causes =
                    {"wheels are locked only for CPython, and the channels have none that fits"},
                .hint = "check `python` and `channels` in " + request.spec.manifest.name,
                .packages = {"python"}};
        }
        return best_solution(first, rules, std::span(abis).subspan(abis.empty() ? 0 : 1), reporter);
    }
    for (std::size_t i = 1; i < abis.size(); ++i) {
        Attempt& attempt =
            attempts.emplace_back(solve_sparing_old_sdists(rules, abis[i], reporter));
        if (attempt.is_solved()) {
            return best_solution(attempt, rules, std::span(abis).subspan(i + 1), reporter);
        }
    }
    if (request.alignment || !request.explain) {
        return Conflict();
    }
    std::vector<Search*> failed;
    for (Attempt& attempt : attempts) {
        failed.push_back(&attempt.search());
    }
    return explain_conflict(failed, [&] { return other_python(rules, abis, reporter); });
}

Resolution resolve(const ResolveRequest& request, Sources& sources, Reporter& reporter) {
    return resolve_without({}, request, sources, reporter).value_or(Resolution());
}

} // namespace lockstep
