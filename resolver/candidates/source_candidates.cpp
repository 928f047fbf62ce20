#include "resolver/candidates/source_candidates.hpp"

#include "base/text.hpp"
#include "resolver/candidates/source_reader.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

/// How far other Pythons and newer glibcs are searched for a release's wheels.
constexpr unsigned last_python_minor = 20;
constexpr unsigned last_glibc_minor = 60;

std::vector<pypi::WheelName> wheels_of(const Candidate& sdist) {
    std::vector<pypi::WheelName> wheels;
    for (const Rejection& rejection : sdist.package->rejections) {
        if (rejection.reason == Rejection::Reason::tags && rejection.version == sdist.version) {
            wheels.push_back(pypi::WheelName::parse(rejection.file->filename));
        }
    }
    return wheels;
}

bool any_fits(const std::vector<pypi::WheelName>& wheels, const TargetFacts& facts,
              const PythonAbi& python) {
    const pypi::TagPriority tags(accepted_tags(facts, python));
    return std::any_of(wheels.begin(), wheels.end(),
                       [&](const pypi::WheelName& wheel) { return tags.rank(wheel).has_value(); });
}

/// What keeps the release's wheels from the target, and the setting that would let one in.
std::pair<std::string, std::string> wheel_obstacle(const Candidate& sdist, const TargetFacts& facts,
                                                   const PythonAbi& python) {
    const std::vector<pypi::WheelName> wheels = wheels_of(sdist);
    if (wheels.empty()) {
        return {"it has no wheel", ""};
    }
    for (TargetFacts newer = facts; newer.glibc && ++newer.glibc->minor <= last_glibc_minor;) {
        if (any_fits(wheels, newer, python)) {
            return {fmt::format("its wheel needs glibc {}, and the target has {}",
                                newer.glibc->str(), facts.glibc.value_or(Level()).str()),
                    fmt::format("set `glibc = \"{}\"` if the target's machines have that",
                                newer.glibc->str())};
        }
    }
    for (unsigned distance = 1; distance <= last_python_minor; ++distance) {
        for (const unsigned minor :
             {python.version.minor - distance, python.version.minor + distance}) {
            const PythonAbi other{{python.version.major, minor}};
            if (minor <= last_python_minor && any_fits(wheels, facts, other)) {
                return {fmt::format("it has no wheel for Python {}", python.version.str()),
                        fmt::format("set `python = \"{}\"`", other.version.str())};
            }
        }
    }
    return {"it has no wheel for " + to_string(facts.platform), ""};
}

/// The best release that needs no build and that the other packages allow, or null.
const Candidate* ready_made_alternative(const Pick& pick) {
    for (const std::size_t position : pick.package->preference) {
        const Candidate& other = pick.package->candidates[position];
        if (!other.is_source() && other.url.empty() && other.defect.empty() &&
            other.version != pick.candidate->version && !other.version.is_prerelease() &&
            std::all_of(pick.demands.begin(), pick.demands.end(),
                        [&](const Dependency* demand) { return demand->allows(position); })) {
            return &other;
        }
    }
    return nullptr;
}

} // namespace

bool is_from_source(const std::string& project, const TargetSpec& spec) {
    const auto settings = spec.builds.find(project);
    return settings != spec.builds.end() && settings->second.from_source;
}

void read_source(Candidate& candidate, const std::string& project, const Rules& rules) {
    SourceQuery query{source_at(candidate.url, candidate.kind, candidate.source), candidate.index,
                      candidate.file};
    LockedPackage& package = query.package;
    package.name = PackageName::of_project(project);
    package.version = candidate.url.empty() ? candidate.version : PackageVersion();
    if (const pypi::IndexFile* file = candidate.file) {
        *package.file() = {file->filename, std::nullopt, 0, file->upload_time, file->yanked};
    }
    if (const LockedPackage* pin = rules.project_pin(project);
        pin != nullptr && is_same_place(*pin, package)) {
        query.pin = pin;
    }
    const SourceRelease& release = rules.request().source_reader->read(query);
    candidate.release = &release;
    candidate.metadata = release.metadata ? &*release.metadata : nullptr;
    if (!candidate.url.empty()) {
        const auto version = release.package.version.pep440();
        candidate.version = version.value_or(pypi::Version());
        candidate.has_version = version.has_value();
    }
}

bool is_sdist_fall_back(const Pick& pick, const TargetSpec& spec) {
    return pick.candidate->is_source() && pick.candidate->url.empty() &&
           !is_from_source(pick.package->name, spec);
}

bool has_wheel_for(const Candidate& sdist, const TargetFacts& facts, const PythonAbi& python) {
    return any_fits(wheels_of(sdist), facts, python);
}

SourceChoice describe_source_choice(const Pick& pick, const Graph& graph) {
    const Candidate& sdist = *pick.candidate;
    const std::string& name = pick.package->name;
    SourceChoice choice{.name = name};
    if (!is_sdist_fall_back(pick, graph.rules().spec())) {
        return choice;
    }
    const auto& all = pick.package->candidates;
    if (std::any_of(all.begin(), all.end(), [&](const Candidate& other) {
            return other.is_wheel() && other.version == sdist.version;
        })) {
        choice.reason = "it was locked that way";
        choice.way_out =
            fmt::format("for its wheel, run `lockstep lock --upgrade-package {}`", name);
        return choice;
    }
    auto [reason, setting] =
        wheel_obstacle(sdist, graph.rules().spec().facts, graph.scope()->abi());
    choice.reason = std::move(reason);
    std::vector<std::string> ways;
    if (const Candidate* other = ready_made_alternative(pick)) {
        ways.push_back(
            fmt::format("for {} of {} {}, which needs no build, run `lockstep add \"{}=={}\"`",
                        other->is_wheel() ? "the wheel" : "conda's build", name,
                        other->version.str(), name, other->version.without_local().str()));
    }
    if (!setting.empty()) {
        ways.push_back(
            fmt::format("for the wheel of {} {}, {}", name, sdist.version.str(), setting));
    }
    choice.way_out = join(ways, "\n");
    return choice;
}

} // namespace lockstep::resolver
