#include "resolver/solve/sdist_fall_back.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

/// How far other Pythons and newer glibcs are searched for a release's wheels.
constexpr unsigned last_python_minor = 20;
constexpr unsigned last_glibc_minor = 60;

std::vector<pypi::WheelName> wheels_of(const Candidate& sdist) {
    std::vector<pypi::WheelName> wheels;
    for (const Rejection& rejection : sdist.package->rejections()) {
        if (rejection.reason == Rejection::Reason::tags && rejection.version == sdist.version) {
            wheels.push_back(pypi::WheelName::parse(rejection.file->filename));
        }
    }
    return wheels;
}

bool any_fits(const std::vector<pypi::WheelName>& wheels, const TargetFacts& facts,
              const PythonAbi& python) {
    const pypi::TagPriority tags(accepted_tags(facts, python));
    return std::ranges::any_of(wheels, [&](const pypi::WheelName& wheel) {
        return tags.rank(wheel.tag_sets).has_value();
    });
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
    for (const std::size_t position : pick.package->ranking) {
        const Candidate& other = pick.package->candidates[position];
        if (!other.is_source() && !other.is_direct() && other.defect.empty() &&
            other.version != pick.candidate->version && !other.version.is_prerelease() &&
            all_allow(pick.demands, position)) {
            return &other;
        }
    }
    return nullptr;
}

} // namespace

bool is_sdist_fall_back(const Pick& pick, const TargetSpec& spec) {
    return pick.candidate->is_index_sdist() && !spec.build_of(pick.package->name).from_source;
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
    if (std::ranges::any_of(all, [&](const Candidate& other) {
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
        const auto& build = graph.rules().request().build;
        const std::string how =
            build ? fmt::format("give `{} pypi` the entry `",
                                graph.rules().spec().manifest.heading("build." + build->project))
                  : "run `lockstep add ";
        ways.push_back(fmt::format("for {} of {} {}, which needs no build, {}\"{}=={}\"`",
                                   other->is_wheel() ? "the wheel" : "conda's build", name,
                                   other->version.str(), how, name,
                                   other->version.without_local().str()));
    }
    if (!setting.empty()) {
        ways.push_back(
            fmt::format("for the wheel of {} {}, {}", name, sdist.version.str(), setting));
    }
    choice.way_out = join(ways, "\n");
    return choice;
}

} // namespace lockstep::resolver
