#include "resolver/solve/shortfalls.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

std::string release_title(const Pick& pick) {
    return fmt::format("{} {}", pick.package->name, pick.candidate->version_text());
}

void fall_short(Solution& solution, std::vector<std::string> requests, std::string cause,
                std::string hint) {
    if (!solution.shortfall) {
        solution.shortfall = Conflict{std::move(requests), {std::move(cause)}, std::move(hint)};
    }
}

/// The manifest's request for the extra, or null. A build's requests are its package's.
const Dependency* request_for_extra(const Pick& pick, const std::string& extra,
                                    const Graph& graph) {
    const Edge* edge = first_where(graph.root().edges, [&](const Edge& each) {
        return each.written != nullptr && contains(each.written->extras, extra) &&
               contains(pick.demands, each.dependency);
    });
    return edge != nullptr && !graph.rules().request().build ? edge->dependency : nullptr;
}

/// The newest final release above the pick that the request allows, or null.
const Candidate* newer_release(const Pick& pick, const Dependency& request) {
    for (const std::size_t position : request.matches) {
        const Candidate& other = pick.package->candidates[position];
        if (other.is_distribution() && !other.version.is_prerelease() &&
            other.version > pick.candidate->version) {
            return &other;
        }
    }
    return nullptr;
}

/// The extras that a release's wheel declares. A faulty wheel declares none.
std::vector<std::string> extras_of(const Candidate* candidate) try {
    const ListedFile* wheel = candidate != nullptr ? candidate->metadata_wheel() : nullptr;
    return wheel != nullptr ? wheel->index->metadata(*wheel->file).provides_extra
                            : std::vector<std::string>();
} catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_source) {
        throw;
    }
    return {};
}

void report_unknown_extra(const Pick& pick, const std::string& extra, const Graph& graph,
                          Solution& solution) {
    const std::string& name = pick.package->name;
    const std::vector<std::string>& known = pick.candidate->metadata->provides_extra;
    const std::string message = fmt::format("{} has no extra `{}`", release_title(pick), extra);
    std::string hint = known.empty() ? "" : "its extras are " + list_in_words(known);
    const Dependency* request = request_for_extra(pick, extra, graph);
    const Candidate* newer = request != nullptr ? newer_release(pick, *request) : nullptr;
    const Candidate* barred = first_where(pick.package->barred, [&](const Candidate& other) {
        return other.is_wheel() && !other.version.is_prerelease() &&
               other.version > pick.candidate->version;
    });
    // Where the newest release has no extras either, there is nothing that could be missed.
    if (request == nullptr ||
        (known.empty() && extras_of(newer).empty() && extras_of(barred).empty())) {
        solution.warn(message, hint);
        return;
    }
    hint += hint.empty() ? "" : "\n";
    if (newer != nullptr && contains(extras_of(newer), extra)) {
        hint += fmt::format("{0} {2} has it: ask for `{0}[{1}]>={2}`", name, extra,
                            newer->version.without_local().str());
    } else if (const auto meant = nearest(extra, known)) {
        hint += fmt::format("did you mean `{}[{}]`?", name, *meant);
    } else {
        hint += fmt::format("ask for `{}` without `{}`", name, extra);
    }
    fall_short(solution, {name + "[" + extra + "]"}, message, hint);
}

void report_untold_extra(const Pick& pick, const std::string& extra, const Graph& graph,
                         Solution& solution) {
    const std::string& name = pick.package->name;
    const std::string& manifest = graph.rules().spec().manifest.name;
    const std::string message =
        fmt::format("{} comes from conda and has no file that tells what its extra `{}` needs",
                    release_title(pick), extra);
    if (request_for_extra(pick, extra, graph) == nullptr) {
        solution.warn(message, fmt::format("add those packages to {} yourself", manifest));
    } else {
        fall_short(
            solution, {name + "[" + extra + "]"}, message,
            fmt::format("ask for `{}` without `{}`, and for those packages by name", name, extra));
    }
}

void report_unbuilt(const Pick& pick, const Graph& graph, Solution& solution) {
    const ManifestFile& manifest = graph.rules().spec().manifest;
    const std::string message = fmt::format(
        "{} is not built from source, although `from-source` is set", release_title(pick));
    const std::string why = pick.candidate->is_wheel()
                                ? "none of its sdists fits"
                                : "conda's build of it is needed, or none of its sdists fits";
    if (graph.rules().request().build) {
        solution.warn(message, why);
        return;
    }
    fall_short(solution, {}, fmt::format("{}: {}", message, why),
               fmt::format("remove `from-source` under `{}` in {}, or give the source code's "
                           "address after an `@`",
                           manifest.heading("build." + pick.package->name), manifest.name));
}

} // namespace

void report_shortfalls(const Pick& pick, const Graph& graph, Solution& solution) {
    const Candidate& candidate = *pick.candidate;
    if (pick.package->ecosystem != Ecosystem::pypi) {
        return;
    }
    if (!candidate.is_source() && graph.rules().spec().build_of(pick.package->name).from_source) {
        report_unbuilt(pick, graph, solution);
    }
    for (const std::string& extra : pick.extras) {
        const auto is_for_extra = [&](const Edge* edge) { return edge->extra == extra; };
        if (candidate.metadata == nullptr) {
            // A source package's is yet to be learnt.
            if (!candidate.is_source()) {
                report_untold_extra(pick, extra, graph, solution);
            }
        } else if (!contains(candidate.metadata->provides_extra, extra) &&
                   std::ranges::none_of(pick.edges, is_for_extra)) {
            report_unknown_extra(pick, extra, graph, solution);
        }
    }
}

} // namespace lockstep::resolver
