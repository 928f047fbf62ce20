#include "resolver/solve/old_sdists.hpp"

#include "base/lists.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

using SdistPicks = std::vector<const Pick*>;

/// In the order of decision. None if the attempt is the last word anyway.
SdistPicks unread_sdists(const Attempt& attempt) {
    SdistPicks found;
    if (!attempt.needs_withheld()) {
        for (const Pick& pick : attempt.picks()) {
            if (pick.candidate->is_source() && pick.candidate->source()->is_put_off) {
                found.push_back(&pick);
            }
        }
    }
    return found;
}

/// The picks whose requirement on the sdist's project leaves nothing newer that needs no build.
SdistPicks askers_for(const Pick& sdist, const Picks& picks) {
    const auto is_way_out = [&](std::size_t position) {
        const Candidate& other = sdist.package->candidates[position];
        return !other.is_source() && other.version > sdist.candidate->version;
    };
    const auto asks = [&](const Edge* edge) {
        return edge->dependency->package == sdist.package &&
               std::ranges::none_of(edge->dependency->matches, is_way_out);
    };
    SdistPicks askers;
    for (const Pick& pick : picks) {
        if (std::ranges::any_of(pick.edges, asks)) {
            askers.push_back(&pick);
        }
    }
    return askers;
}

/// Whether a better candidate with a newer version meets all that is asked of the pick's package.
bool was_held_back(const Pick* pick) {
    const Package& package = *pick->package;
    const auto own = std::ranges::find(package.ranking, pick->candidate->position);
    return std::any_of(package.ranking.begin(), own, [&](std::size_t position) {
        return package.candidates[position].version > pick->candidate->version &&
               all_allow(pick->demands, position);
    });
}

/// Whether a trial has a solution, and not by dropping a package that asks for one of the sdists.
bool spares(const Attempt& trial, const SdistPicks& sdists, const Picks& picks) {
    if (!trial.is_solved() || trial.needs_withheld()) {
        return trial.is_solved();
    }
    const auto stays = [&](const Pick* asker) {
        return std::ranges::any_of(trial.picks(), [&](const Pick& pick) {
            return pick.package->ecosystem == Ecosystem::pypi &&
                   pick.package->name == asker->package->name;
        });
    };
    return std::ranges::all_of(sdists, [&](const Pick* sdist) {
        return std::ranges::all_of(askers_for(*sdist, picks), stays);
    });
}

Origins deciding(Origins origins, const SdistPicks& sdists, OldSdists decision) {
    for (const Pick* sdist : sdists) {
        origins[sdist->package->name].old_sdists = decision;
    }
    return origins;
}

/// For a trial without the sdists, in which the packages that ask for them may only move forward.
Origins barring(Origins origins, const SdistPicks& sdists, const Picks& picks) {
    for (const Pick* sdist : sdists) {
        for (const Pick* asker : askers_for(*sdist, picks)) {
            origins[asker->package->name].newer_than = asker->candidate->version;
        }
    }
    return deciding(std::move(origins), sdists, OldSdists::barred);
}

} // namespace

// Only permissions carry over from one round to the next, so no solution is ever lost.
Attempt solve_sparing_old_sdists(const Rules& rules, const std::optional<PythonAbi>& abi,
                                 Reporter& reporter) {
    const auto solve = [&](const Origins& origins) {
        return Attempt(rules, abi, origins, reporter);
    };
    for (Origins allowed;;) {
        Attempt attempt = solve(allowed);
        const SdistPicks sdists = unread_sdists(attempt);
        if (sdists.empty()) {
            return attempt;
        }
        SdistPicks needed = sdists;
        std::erase_if(needed, [&](const Pick* sdist) {
            return std::ranges::all_of(askers_for(*sdist, attempt.picks()), was_held_back);
        });
        if (needed.empty()) {
            Origins barred = barring(allowed, sdists, attempt.picks());
            Attempt trial = solve(barred);
            while (!unread_sdists(trial).empty()) {
                barred = deciding(std::move(barred), unread_sdists(trial), OldSdists::barred);
                trial = solve(barred);
            }
            if (spares(trial, sdists, attempt.picks())) {
                return trial;
            }
            // The first that cannot be spared by itself, else the one that was decided last.
            needed = {*std::find_if(sdists.begin(), sdists.end() - 1, [&](const Pick* sdist) {
                return !spares(solve(barring(allowed, {sdist}, attempt.picks())), {sdist},
                               attempt.picks());
            })};
        }
        allowed = deciding(std::move(allowed), needed, OldSdists::allowed);
    }
}

} // namespace lockstep::resolver
