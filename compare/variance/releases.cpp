#include "compare/variance/releases.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <numeric>

namespace lockstep::variance {
namespace {

using diff::Artifact;
using diff::Cause;
using diff::Factor;
using diff::Obstacle;

/// How far a file is from fitting a side. A release is judged by its nearest file.
int distance(const Release& release) {
    return std::accumulate(release.obstacles.begin(), release.obstacles.end(), 0,
                           [](int sum, const Obstacle& obstacle) {
                               return sum + (obstacle.factor == Factor::source     ? 32
                                             : obstacle.factor == Factor::platform ? 16
                                             : obstacle.factor == Factor::python   ? 8
                                                                                   : 1);
                           });
}

/// The indexes in which to look for a package. They are those that a solve would ask, so that no
/// further index learns a private name.
std::vector<std::string> indexes_of(const Artifact& package, const diff::Snapshot& side) {
    const TargetSpec& spec = side.target.spec;
    const bool is_merged = side.origin == diff::Snapshot::Origin::prediction ||
                           (spec.sources.index_strategy == IndexStrategy::merged &&
                            !spec.sources.package_index.contains(package.name));
    std::vector<std::string> sources;
    if (is_merged) {
        sources = spec.sources.indexes;
    }
    if (is_merged || !spec.sources.package_index.contains(package.name)) {
        append_all(sources, resolver::find_links_sources(spec.sources));
    }
    if (!package.source.str().empty() && !contains(sources, package.source)) {
        return {package.source};
    }
    return sources;
}

std::vector<Artifact> index_files(const Artifact& package, const diff::Snapshot& side,
                                  Sources& sources) {
    std::vector<Artifact> files;
    for (const std::string& source : indexes_of(package, side)) {
        for (const pypi::IndexFile& file : sources.index(source).files(package.name)) {
            const auto wheel = pypi::WheelName::try_parse(file.filename);
            const auto version =
                wheel ? wheel->version : pypi::sdist_version(file.filename, package.name);
            if (version && (!wheel || wheel->name == package.name)) {
                files.push_back(
                    {.name = package.name,
                     .version = *version,
                     .project = package.name,
                     .source = SourceName(source),
                     .file = {.name = file.filename,
                              .upload_time = file.upload_time,
                              .yanked = file.yanked},
                     .requires_python = Spelt<pypi::SpecifierSet>(file.requires_python)});
            }
        }
    }
    return files;
}

std::vector<Artifact> conda_files(const Artifact& package, const diff::Snapshot& side,
                                  Sources& sources) {
    std::vector<Artifact> files;
    CondaChannel& channel = sources.channel(package.source);
    for (const std::string& subdir :
         {to_string(side.target.spec.facts.platform), std::string("noarch")}) {
        for (conda::Record record : channel.records(subdir, package.name)) {
            std::ranges::sort(record.depends);
            files.push_back({.name = package.name,
                             .version = record.version,
                             .project = package.project,
                             .source = package.source,
                             .file = {.name = record.filename, .upload_time = record.upload_time()},
                             .record = record});
        }
    }
    return files;
}

Release judge(Artifact offered, const diff::Circumstances& side) {
    Release release{.obstacles = side.obstacles(offered)};
    if (const auto& yanked = offered.file.yanked) {
        release.obstacles.push_back(
            {Factor::yanked, "was yanked" + (yanked->empty() ? "" : ": " + *yanked)});
    }
    release.artifact = std::move(offered);
    return release;
}

std::vector<Release> releases_among(std::vector<Artifact> files, const diff::Circumstances& side) {
    std::map<std::string, Release> by_version;
    for (Artifact& file : files) {
        Release release = judge(std::move(file), side);
        const auto [best, added] = by_version.try_emplace(release.artifact.version.str(), release);
        if (!added && distance(release) < distance(best->second)) {
            best->second = std::move(release);
        }
    }
    std::vector<Release> releases;
    releases.reserve(by_version.size());
    for (auto& entry : by_version) {
        releases.push_back(std::move(entry.second));
    }
    std::ranges::stable_sort(releases, [](const Release& a, const Release& b) {
        return std::is_gt(a.artifact.version.compare(b.artifact.version));
    });
    return releases;
}

std::vector<Artifact> files_of(const Artifact& package, const diff::Snapshot& side,
                               Sources& sources) {
    if (package.is_direct) {
        return {};
    }
    return package.record ? conda_files(package, side, sources)
                          : index_files(package, side, sources);
}

bool is_prerelease(const Artifact& package) {
    const auto version = package.version.pep440();
    return !package.record && version && version->is_prerelease();
}

/// Everything after a cut-off is out for that one reason, whatever its date and other obstacles.
std::vector<Cause> causes_of(const Release& release, const diff::Snapshot& side) {
    std::vector<Cause> causes;
    for (const Obstacle& obstacle : release.obstacles) {
        if (const auto& cutoff = side.target.spec.policy.exclude_newer;
            obstacle.factor == Factor::date && cutoff) {
            return {{Factor::date, "was uploaded after " + cutoff->date()}};
        }
        if (!diff::has_factor(causes, obstacle.factor)) {
            causes.push_back({obstacle.factor, obstacle.predicate});
        }
    }
    return causes;
}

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

std::vector<Release> list_releases(const Artifact& package, const diff::Circumstances& side,
                                   Sources& sources) {
    return releases_among(files_of(package, side.side(), sources), side);
}

std::string PassedOver::subject() const {
    return versions.size() == 1 ? versions[0]
                                : "each of " + versions.back() + " to " + versions.front();
}

std::vector<PassedOver> newer_releases(const Artifact& package, const diff::Circumstances& side,
                                       Sources& sources) {
    const bool takes_prereleases =
        is_prerelease(package) || side.side().target.spec.policy.prerelease == Prerelease::allow;
    auto files = files_of(package, side.side(), sources);
    std::erase_if(files, [&](const Artifact& file) {
        return std::is_lteq(file.version.compare(package.version)) ||
               (is_prerelease(file) && !takes_prereleases);
    });
    std::vector<PassedOver> runs;
    for (const Release& release : releases_among(std::move(files), side)) {
        auto causes = causes_of(release, side.side());
        if (runs.empty() || runs.back().causes != causes) {
            runs.push_back({.causes = std::move(causes)});
        }
        runs.back().versions.push_back(release.artifact.version.str());
    }
    return runs;
}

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
