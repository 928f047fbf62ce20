#include "project/lock/solving.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/selection.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/strict_targets.hpp"
#include "project/lock/target_locker.hpp"
#include "resolver/keep/keeping.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <mutex>
#include <set>

namespace lockstep {
namespace {

/// Solving mostly waits for sources, so more targets than cores can be under way.
constexpr std::size_t parallel_targets = 8;

/// Targets that fail alike are told together.
struct SharedConflict {
    std::vector<std::string> targets;
    Conflict conflict;
};

Error no_solution(const std::vector<SharedConflict>& failures, bool others_fit) {
    std::vector<std::string> names;
    std::vector<std::string> causes;
    std::vector<std::string> hints;
    for (const SharedConflict& failure : failures) {
        names.insert(names.end(), failure.targets.begin(), failure.targets.end());
        if (failures.size() == 1) {
            causes = failure.conflict.sentences();
            hints = {failure.conflict.hint};
        } else {
            causes.push_back(fmt::format("for {}:\n  {}", targets_in_words(failure.targets),
                                         join(failure.conflict.sentences(), "\n  ")));
            hints.push_back(fmt::format("for {}: {}", targets_in_words(failure.targets),
                                        failure.conflict.hint));
        }
    }
    if (others_fit) {
        hints.emplace_back(
            "nothing was locked; `lockstep lock --target NAME` locks one of the other targets");
    }
    return {ErrorCode::no_solution,
            fmt::format("no set of packages fits {}", targets_in_words(names)), std::move(causes),
            join(hints, "\n")};
}

void add_failure(std::vector<SharedConflict>& failures, const std::string& target,
                 Conflict conflict) {
    for (SharedConflict& failure : failures) {
        if (failure.conflict.sentences() == conflict.sentences() &&
            failure.conflict.hint == conflict.hint) {
            failure.targets.push_back(target);
            return;
        }
    }
    failures.push_back({{target}, std::move(conflict)});
}

/// The groups that make a request, given as a conflict shows it.
std::vector<std::string> groups_with_request(const TargetSpec& spec, const std::string& text) {
    std::vector<std::string> names;
    for (const auto& [name, group] : spec.groups) {
        if (std::ranges::count(group.pypi, text, &pypi::Requirement::str_without_marker) > 0 ||
            std::ranges::count(group.conda, text, &conda::MatchSpec::str) > 0) {
            names.push_back(name);
        }
    }
    return names;
}

/// Says in which group each request stands, and what to do if it is two groups that clash.
Conflict with_groups_named(Conflict conflict, const TargetSpec& spec) {
    std::vector<std::string> requests;
    std::set<std::vector<std::string>> homes;
    for (const std::string& text : conflict.requests) {
        requests.push_back("`" + text + "`");
        if (const auto groups = groups_with_request(spec, text); !groups.empty()) {
            requests.back() += " in " + groups_in_words(groups);
            homes.insert(groups);
        }
    }
    if (!homes.empty()) {
        conflict.causes.insert(conflict.causes.begin(), "you asked for " + list_in_words(requests));
        conflict.requests.clear();
    }
    if (homes.size() > 1) {
        conflict.hint += "\na target is solved with all its groups, so groups that cannot be "
                         "installed together need a target each";
    }
    return conflict;
}

/// `are_separate` says whether one target could be locked without the others.
std::vector<Solution> all_solved(std::vector<Resolution> resolutions,
                                 const std::vector<ResolveRequest>& requests, bool are_separate) {
    std::vector<Solution> solutions;
    std::vector<SharedConflict> failures;
    for (std::size_t i = 0; i < requests.size(); ++i) {
        if (auto* conflict = std::get_if<Conflict>(&resolutions[i])) {
            add_failure(failures, requests[i].spec.name,
                        with_groups_named(std::move(*conflict), requests[i].spec));
        } else {
            solutions.push_back(std::get<Solution>(std::move(resolutions[i])));
        }
    }
    if (!failures.empty()) {
        throw no_solution(failures, are_separate && !solutions.empty());
    }
    return solutions;
}

void introduce_siblings(std::vector<ResolveRequest>& requests,
                        std::vector<const LockedTarget*> sections) {
    for (const ResolveRequest& request : requests) {
        if (request.previous != nullptr && request.spec.policy.align) {
            sections.push_back(request.previous);
        }
    }
    std::ranges::sort(sections, {}, [](const LockedTarget* each) { return each->spec.name; });
    for (ResolveRequest& request : requests) {
        if (request.spec.policy.align) {
            request.siblings = sections;
        }
    }
}

/// Whether a trial solve left out nothing that a section must have.
bool is_whole(const Solution& trial) {
    return std::ranges::all_of(trial.target.packages, [](const LockedPackage& package) {
        return !package.is_source() && package.file()->sha256 && package.file()->size > 0;
    });
}

/// The first target that this machine can run, of the same Python if there is such a one. Null if
/// it can run `foreign` itself.
const TargetSpec* stand_in_for(const TargetSpec& foreign, const Manifest& manifest,
                               const HostFacts& host) {
    if (start_obstacle(foreign, host).empty()) {
        return nullptr;
    }
    const auto runs = [&](const TargetSpec& spec) { return start_obstacle(spec, host).empty(); };
    const TargetSpec* alike = first_where(manifest.targets, [&](const TargetSpec& spec) {
        return spec.python == foreign.python && runs(spec);
    });
    return alike != nullptr ? alike : first_where(manifest.targets, runs);
}

ResolveRequest request_of(const TargetSpec& spec, const std::vector<ResolveRequest>& requests,
                          const std::vector<LockedTarget>& kept) {
    const auto is_it = [&](const auto& each) { return each.spec.name == spec.name; };
    const ResolveRequest* request = first_where(requests, is_it);
    return request != nullptr ? *request
                              : ResolveRequest{.spec = spec, .previous = first_where(kept, is_it)};
}

} // namespace

SolvedTargets solve_targets(std::vector<ResolveRequest> requests,
                            const std::vector<LockedTarget>& kept, const Manifest& manifest,
                            AlignMode mode, const Project& project, const std::string& python,
                            const LockMerge* merge, const Session& session) {
    std::vector<AlignedTarget> others;
    for (const LockedTarget& section : kept) {
        if (const TargetSpec& now = *manifest.find(section.spec.name); now.policy.align) {
            others.push_back(
                {.section = &section, .is_stale = !spec_changes(section.spec, now).empty()});
        }
    }
    if (mode != AlignMode::upgrade) {
        introduce_siblings(requests, transformed(others, &AlignedTarget::section));
    }
    const auto sources = transformed(requests, [&](const ResolveRequest& request) {
        return &session.sources(request.spec, project.directory());
    });
    std::mutex opening;
    const FindStandIn find_stand_in = [&](const TargetSpec& foreign) -> std::optional<StandIn> {
        const TargetSpec* spec = stand_in_for(foreign, manifest, HostProbe(session.variables));
        if (spec == nullptr) {
            return std::nullopt;
        }
        const std::lock_guard lock(opening);
        return StandIn{.request = request_of(*spec, requests, kept),
                       .supply = session.supply(session.sources(*spec, project.directory()))};
    };
    const Progress progress(session.reporter, "Solving", 0, Reporter::Unit::items);
    std::vector<Resolution> resolutions(requests.size());
    std::vector<ResolveRequest> limited = requests; // A stand-in may read `requests` meanwhile.
    const auto solve_alone = [&](std::size_t i) {
        resolutions[i] = solve_keeping(
            limited[i], merge != nullptr ? merge->claims(requests[i].spec.name) : RankedClaims(),
            [&](const ResolveRequest& request) {
                return lock_target(request, *sources[i], session, python, find_stand_in);
            });
    };
    parallel_for(requests.size(), solve_alone, parallel_targets);
    const std::vector<Solution> alone =
        all_solved(std::move(resolutions), requests, merge == nullptr);
    if (mode != AlignMode::converge) {
        requests = std::move(limited);
    }

    std::vector<AlignedTarget> targets;
    for (std::size_t i = 0; i < requests.size(); ++i) {
        targets.push_back({&alone[i].target, &requests[i], sources[i]});
    }
    append_all(targets, others);
    auto aligned = align_targets(targets, mode, session.reporter);

    SolvedTargets solved{.solutions = alone};
    auto results = transformed(targets, &AlignedTarget::section);
    const auto finish = [&](std::size_t i) {
        if (!aligned[i]) {
            return;
        }
        ResolveRequest request = requests[i];
        request.alignment = aligned[i]->alignment;
        Resolution resolution = std::move(aligned[i]->trial);
        try {
            if (!is_whole(std::get<Solution>(resolution))) {
                resolution = lock_target(request, *sources[i], session, python, find_stand_in);
            }
        } catch (const Error& error) {
            throw alignment_failure(error, request.spec);
        }
        // A source package may need more for other extras than the trial knew. The target then
        // stays as it is alone, and the report names the differences.
        if (auto* solution = std::get_if<Solution>(&resolution)) {
            solved.solutions[i] = std::move(*solution);
            results[i] = &solved.solutions[i].target;
        }
    };
    parallel_for(requests.size(), finish, parallel_targets);
    for (std::size_t i = 0; i < requests.size(); ++i) {
        lock_libm(solved.solutions[i], requests[i], *sources[i]);
        tell_of_slow_blas(solved.solutions[i], requests[i]);
    }
    solved.alignment = report_alignment(targets, results, mode, session.reporter);
    return solved;
}

} // namespace lockstep
