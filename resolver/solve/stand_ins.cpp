#include "resolver/solve/stand_ins.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

/// Every stand-in's twin has a pick.
const Pick& twin_pick(const Candidate& stand_in, const Picks& picks) {
    return *pick_of(*stand_in.twin(), picks);
}

/// A faulty wheel tells nothing.
std::span<const pypi::Requirement> requirements_in(const ListedFile& wheel,
                                                   const Rules& rules) try {
    return rules.metadata_of(*wheel.index, *wheel.file).requires_dist;
} catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_source) {
        throw;
    }
    return {};
}

/// Whether a wheel of the stand-in's version would have been taken first.
bool passes_over_wheel(const Candidate& stand_in) {
    const Package& project = *stand_in.package;
    const auto own = std::ranges::find(project.ranking, stand_in.position);
    return std::any_of(project.ranking.begin(), own, [&](std::size_t position) {
        const Candidate& other = project.candidates[position];
        return other.is_wheel() && other.version.without_local() == stand_in.version;
    });
}

/// Whether the picks install the project at a version that the requirement rules out.
bool is_broken_by(const pypi::Requirement& requirement, const Picks& picks) {
    return std::ranges::any_of(picks, [&](const Pick& pick) {
        const Candidate& installed = *pick.candidate;
        if (installed.is_build_of(requirement.name)) {
            return !requirement.specifiers.contains(project_version(installed.record()->version));
        }
        return installed.is_distribution() && pick.package->name == requirement.name &&
               installed.has_version() && !requirement.specifiers.contains(installed.version);
    });
}

/// Whether the previous lock has the requirement, which solving again should not drop.
bool was_heeded(const pypi::Requirement& requirement, const Package& project) {
    return project.preference != nullptr && project.preference->is_conda() &&
           contains(project.preference->requirements, LockedRequirement(requirement.str()));
}

} // namespace

bool is_fall_back(const Pick& pick, const Picks& picks) {
    return pick.candidate->twin() != nullptr &&
           !twin_pick(*pick.candidate, picks).from_conda_requests;
}

bool is_needed_by_conda(const Candidate& stand_in, const Picks& picks) {
    return std::ranges::any_of(twin_pick(stand_in, picks).demands,
                               [](const Dependency* demand) { return demand->spec.has_value(); });
}

bool heed_dodged_requirements(const Picks& picks, const Graph& graph, Origins& origins) {
    std::vector<const Candidate*> fall_backs;
    for (const Pick& pick : picks) {
        const StandIn* stand_in = pick.candidate->stand_in();
        if (stand_in != nullptr && !stand_in->heeded.empty() && pick.candidate->failure) {
            std::rethrow_exception(pick.candidate->failure);
        }
        if (stand_in != nullptr && stand_in->wheel && is_fall_back(pick, picks)) {
            stand_in->wheel->index->prefetch_metadata(*stand_in->wheel->file);
            fall_backs.push_back(pick.candidate);
        }
    }
    bool has_learnt = false;
    for (const Candidate* candidate : fall_backs) {
        // Conda's build may well do without something, such as the libraries that a wheel gets from
        // other wheels. That alone must not be why it is taken. What an sdist needs, every build
        // of it does.
        const ListedFile& listed = *candidate->stand_in()->wheel;
        const bool heeds_all =
            !listed.file->filename.ends_with(".whl") ||
            (passes_over_wheel(*candidate) && !is_needed_by_conda(*candidate, picks));
        for (const pypi::Requirement& each : requirements_in(listed, graph.rules())) {
            const PythonScope& python = *graph.scope();
            if (python.failing(each.marker, "") != python.positions() &&
                (heeds_all || is_broken_by(each, picks) || was_heeded(each, *candidate->package))) {
                has_learnt |= origins[candidate->package->name].heeded.insert(each.name).second;
            }
        }
    }
    return has_learnt;
}

} // namespace lockstep::resolver
