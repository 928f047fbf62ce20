#include "compare/variance/why_not_newer.hpp"

#include "base/text.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::variance {
namespace {

using diff::Cause;
using diff::Factor;

/// What goes wrong when one of these versions is asked for.
Cause cause_when_forced(ResolveRequest request, const LockedPackage& package, const PassedOver& run,
                        Sources& sources) {
    const auto bound = [](const std::string& version) {
        return version.substr(0, version.find('+'));
    };
    const std::string range =
        fmt::format(">={},<={}", bound(run.versions.back()), bound(run.versions.front()));
    if (package.is_conda()) {
        request.spec.requests.conda.push_back(
            conda::MatchSpec::parse(package.name.str() + " " + range));
    } else {
        request.spec.requests.pypi.push_back(pypi::Requirement::parse(package.name.str() + range));
    }
    Reporter silent;
    const Resolution resolution = resolve_target(request, sources, silent);
    if (const auto* conflict = std::get_if<Conflict>(&resolution)) {
        return {Factor::dependency,
                "has no solution when asked for: " + join(conflict->sentences(), "; ")};
    }
    std::vector<std::string> moved;
    for (const LockedPackage& other : std::get<Solution>(resolution).target.packages) {
        const LockedPackage* locked = diff::counterpart(*request.previous, other);
        if (locked != nullptr && other.name != package.name && locked->version != other.version) {
            moved.push_back(fmt::format("{} {}", other.name, other.version));
        }
    }
    if (moved.empty()) {
        return {Factor::request,
                "fits, but is taken only when " + request.spec.manifest.name + " asks for it"};
    }
    return {Factor::dependency, "fits only with " + list_in_words(moved) +
                                    "; to get it, ask for it in " + request.spec.manifest.name};
}

} // namespace

std::vector<PassedOver> why_not_newer(const LockedTarget& target, const LockedPackage& package,
                                      Sources& sources) {
    const diff::Snapshot side{.label = target.spec.name, .target = target};
    std::vector<PassedOver> runs =
        newer_releases(diff::Artifact::of(package), diff::Circumstances(side), sources);
    if (std::ranges::none_of(runs, [](const auto& run) { return run.causes.empty(); })) {
        return runs;
    }
    const ResolveRequest request{.spec = target.spec,
                                 .previous = &target,
                                 .upgrade = {package.name},
                                 .identify_files = false};
    Reporter silent;
    const Resolution upgraded = resolve_target(request, sources, silent);
    const auto* solution = std::get_if<Solution>(&upgraded);
    const LockedPackage* reached =
        solution != nullptr ? diff::counterpart(solution->target, package) : nullptr;
    std::vector<PassedOver> explained;
    for (PassedOver& run : runs) {
        PassedOver within_reach;
        while (run.causes.empty() && reached != nullptr && !run.versions.empty() &&
               std::is_lteq(PackageVersion(package.ecosystem(), run.versions.back())
                                .compare(reached->version))) {
            within_reach.versions.insert(within_reach.versions.begin(), run.versions.back());
            run.versions.pop_back();
            within_reach.causes = {
                {Factor::date, fmt::format("waits for `lockstep lock --upgrade-package {}`, which "
                                           "takes {}; until then the lock keeps its version",
                                           package.name, reached->version)}};
        }
        if (!run.versions.empty()) {
            if (run.causes.empty()) {
                run.causes = {cause_when_forced(request, package, run, sources)};
            }
            explained.push_back(std::move(run));
        }
        if (!within_reach.versions.empty()) {
            explained.push_back(std::move(within_reach));
        }
    }
    return explained;
}

} // namespace lockstep::variance
