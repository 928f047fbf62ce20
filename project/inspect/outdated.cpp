#include "project/inspect/outdated.hpp"

#include "base/lists.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "compare/variance/releases.hpp"
#include "project/lock/cut_off.hpp"
#include "project/project.hpp"
#include "resolver/candidates/pins.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// These mostly wait for a source.
constexpr std::size_t parallel_listings = 16;

Hold::Reason hold_reason(diff::Factor factor) {
    switch (factor) {
    case diff::Factor::request:
        return Hold::Reason::request;
    case diff::Factor::date:
        return Hold::Reason::exclude_newer;
    case diff::Factor::dependency:
        return Hold::Reason::dependency;
    default:
        return Hold::Reason::target;
    }
}

void prefetch_releases(const LockedTarget& section, Sources& sources) {
    for (const LockedPackage& package : section.packages) {
        if (package.url) {
            continue;
        }
        if (package.is_conda()) {
            CondaChannel& channel = sources.channel(package.source);
            channel.prefetch_records(to_string(section.spec.facts.platform), package.name);
            channel.prefetch_records("noarch", package.name);
        } else {
            sources.index(package.source).prefetch_files(package.name);
        }
    }
}

/// Newest first. Another build of the locked release, such as `+cu128`, is not newer.
std::vector<variance::Release> releases_above(const LockedPackage& package,
                                              const diff::Circumstances& side, Sources& sources) {
    const diff::Artifact locked = diff::Artifact::of(package);
    const auto release_of = [](const std::string& text) { return text.substr(0, text.find('+')); };
    std::vector<std::string> versions;
    for (const variance::PassedOver& run : variance::newer_releases(locked, side, sources)) {
        append_all(versions, run.versions);
    }
    if (versions.empty()) {
        return {};
    }
    std::vector<variance::Release> releases = variance::list_releases(locked, side, sources);
    std::erase_if(releases, [&](const variance::Release& release) {
        const std::string& version = release.artifact.version.str();
        return !contains(versions, version) || release.artifact.file.yanked ||
               release_of(version) == release_of(package.version.str());
    });
    return releases;
}

std::string pin_against(const diff::Artifact& offered, const LockedPackage& package,
                        const TargetSpec& spec) {
    if (offered.record) {
        return resolver::object_by_pins(spec, *offered.record, package.projects());
    }
    const auto version = offered.version.pep440();
    return version ? resolver::object_by_pins(spec, package.name, *version, {}) : "";
}

/// Whether the target's `python` rules the release out, which no package's record shows.
bool defies_python_setting(const diff::Artifact& offered, const TargetSpec& spec) {
    const auto version = offered.version.pep440();
    if (!offered.record || offered.name != "python" || spec.python.empty() || !version) {
        return false;
    }
    const std::string setting = spec.python.substr(0, spec.python.find('t'));
    const auto range = is_digit(setting[0]) ? "==" + setting + ".*" : spec.python;
    return !pypi::SpecifierSet::parse(range).contains(*version);
}

/// What the manifest, the lock and the source's list show against a release.
std::vector<Hold> recorded_holds(const variance::Release& release, const LockedPackage& package,
                                 const TargetSpec& spec) {
    std::vector<Hold> holds;
    const PackageVersion& version = release.artifact.version;
    if (std::string pin = pin_against(release.artifact, package, spec); !pin.empty()) {
        holds.push_back({Hold::Reason::pin, std::move(pin)});
    }
    if (defies_python_setting(release.artifact, spec)) {
        holds.push_back({Hold::Reason::request,
                         fmt::format("{} asks for Python `{}`", spec.manifest.name, spec.python)});
    }
    for (const diff::Obstacle& obstacle : release.obstacles) {
        holds.push_back(
            {hold_reason(obstacle.factor), fmt::format("{} {}", version, obstacle.predicate)});
    }
    std::ranges::stable_sort(holds, {}, &Hold::reason);
    return holds;
}

/// One trial solve frees all these packages. Throws Error if it cannot read what it needs.
void find_upgrades(const std::vector<OutdatedPackage*>& movable, const LockedTarget& section,
                   Sources& sources) {
    const ResolveRequest request{
        .spec = section.spec,
        .previous = &section,
        .upgrade = transformed(movable, [](const auto* each) { return each->package->name.str(); }),
        .identify_files = false,
        .explain = false};
    Reporter silent;
    const Resolution resolution = resolve_target(request, sources, silent);
    const auto* solution = std::get_if<Solution>(&resolution);
    for (OutdatedPackage* each : movable) {
        const LockedPackage* reached =
            solution != nullptr ? diff::counterpart(solution->target, *each->package) : nullptr;
        if (reached != nullptr && std::is_gt(reached->version.compare(each->package->version))) {
            each->upgrade = reached->version;
        }
    }
}

/// For a newest release that has nothing recorded against it. If the trial did not reach it,
/// solves for this package alone tell why.
Hold unrecorded_hold(OutdatedPackage& outdated, const LockedTarget& section, Sources& sources) {
    const PackageVersion& newest = outdated.newest;
    Hold by_lock{Hold::Reason::lock, "only the lock"};
    if (outdated.upgrade && std::is_gteq(outdated.upgrade->compare(newest))) {
        return by_lock;
    }
    for (const auto& run : variance::why_not_newer(section, *outdated.package, sources)) {
        if (!contains(run.versions, newest.str())) {
            continue;
        }
        const diff::Cause& cause = run.causes.at(0);
        // Of the causes that why_not_newer finds by solving, this is the lock's.
        if (cause.factor == diff::Factor::date) {
            outdated.upgrade = newest;
            return by_lock;
        }
        return {hold_reason(cause.factor), fmt::format("{} {}", newest, cause.detail)};
    }
    return {Hold::Reason::unknown, "a trial solve does not take it"};
}

} // namespace

std::string_view to_string(Hold::Reason reason) {
    constexpr std::array names{"pin",        "request", "exclude-newer", "target",
                               "dependency", "lock",    "unknown"};
    return names.at(static_cast<std::size_t>(reason));
}

std::vector<OutdatedPackage> outdated_packages(const LockedTarget& section,
                                               const Session& session) {
    const Project project = session.project();
    Sources& sources = session.sources(section.spec, project.directory());
    const Progress progress(session.reporter, "Asking the sources", 0, Reporter::Unit::items);
    const diff::Snapshot snapshot{.label = section.spec.name, .target = section};
    const diff::Circumstances side(snapshot);
    prefetch_releases(section, sources);
    std::vector<std::vector<variance::Release>> releases(section.packages.size());
    parallel_for(
        releases.size(),
        [&](std::size_t i) { releases[i] = releases_above(section.packages[i], side, sources); },
        parallel_listings);

    std::vector<OutdatedPackage> outdated;
    outdated.reserve(releases.size());
    std::vector<OutdatedPackage*> movable;
    for (std::size_t i = 0; i < releases.size(); ++i) {
        if (releases[i].empty()) {
            continue;
        }
        const LockedPackage& package = section.packages[i];
        const auto holds_of = [&](const variance::Release& release) {
            return recorded_holds(release, package, section.spec);
        };
        outdated.push_back({.package = &package,
                            .newest = releases[i].front().artifact.version,
                            .holds = holds_of(releases[i].front())});
        if (std::ranges::any_of(releases[i], [&](auto& each) { return holds_of(each).empty(); })) {
            movable.push_back(&outdated.back());
        }
    }

    const auto is_too_new = [](const OutdatedPackage& each) {
        return std::ranges::count(each.holds, Hold::Reason::exclude_newer, &Hold::reason) > 0;
    };
    if (!section.spec.policy.exclude_newer_span.empty() &&
        std::ranges::any_of(outdated, is_too_new)) {
        session.reporter.note(span_stays(section.spec.policy));
    }

    // The list stands without the solves, which read metadata that may not be cached.
    try {
        if (!movable.empty()) {
            find_upgrades(movable, section, sources);
        }
    } catch (const Error& error) {
        session.reporter.note(fmt::format("could not try the upgrades together: {}", error.what()));
    }
    parallel_for(movable.size(), [&](std::size_t i) {
        OutdatedPackage& each = *movable[i];
        try {
            if (each.holds.empty()) {
                each.holds = {unrecorded_hold(each, section, sources)};
            }
        } catch (const Error& error) {
            each.holds = {{Hold::Reason::unknown, fmt::format("not tried: {}", error.what())}};
        }
    });
    return outdated;
}

} // namespace lockstep
