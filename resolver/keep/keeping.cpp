#include "resolver/keep/keeping.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/graph.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <functional>
#include <iterator>
#include <set>

namespace lockstep {
namespace {

using Limits = std::vector<VersionLimit>;

/// A count, unlike a clock, gives the same lock everywhere.
constexpr int most_solves_per_claim = 20;

/// A section's packages, as limits see them.
class OfferedSection {
public:
    explicit OfferedSection(const LockedTarget& section)
        : section_(section), offers_(transformed(section.packages, PackageOffer::of)) {}

    const LockedTarget& section() const { return section_; }
    /// Null if the limit covers none.
    const LockedPackage* package_under(const VersionLimit& limit) const {
        const auto found = std::ranges::find_if(offers_, limit.covers);
        return found == offers_.end()
                   ? nullptr
                   : &section_.packages[static_cast<std::size_t>(found - offers_.begin())];
    }
    bool breaks(const VersionLimit& limit) const {
        return std::ranges::any_of(offers_, [&](const auto& offer) { return limit.bars(offer); });
    }
    bool keeps(const VersionLimit& limit) const {
        return package_under(limit) != nullptr && !breaks(limit);
    }

private:
    const LockedTarget& section_;
    std::vector<PackageOffer> offers_;
};

/// A limit against each release by which `after` does without a package of `before`: those that
/// have taken the place of what needed it, directly or through others that are gone too.
Limits bars_on_evasion(const LockedPackage& gone, const LockedTarget& before,
                       const OfferedSection& after) {
    const DependencyGraph graph(before);
    Limits bars;
    std::vector<const LockedPackage*> reached{&gone};
    for (std::size_t i = 0; i < reached.size(); ++i) {
        const VersionLimit unmoved = Claim::to_release(*reached[i]).limit();
        const LockedPackage* now = i > 0 ? after.package_under(unmoved) : nullptr;
        if (now == nullptr) {
            for (const DependencyGraph::Edge* edge : graph.dependents(*reached[i])) {
                add_once(reached, edge->from != nullptr ? edge->from : &gone);
            }
        } else if (after.breaks(unmoved)) {
            VersionLimit& bar = bars.emplace_back(Claim::to_release(*now).limit());
            bar.reason = fmt::format("does without `{}`, which is to be kept", gone.name);
            bar.allows = std::not_fn(std::move(bar.allows));
        }
    }
    return bars;
}

/// A move as a request of the manifest, so that a conflict can name it.
void ask_for_move(const VersionRequest& move, const LockedPackage& locked, Requests& requests) {
    if (locked.is_conda() && move.spec) {
        requests.conda.push_back(*move.spec);
        requests.conda.back().name = locked.name;
    } else if (locked.project() != nullptr && move.specifiers) {
        requests.pypi.push_back({.name = *locked.project(), .specifiers = *move.specifiers});
    }
}

class Keeper {
public:
    Keeper(ResolveRequest& request, const SolveOnce& solve) : request_(request), solve_(solve) {}

    Resolution run(RankedClaims ranks) {
        Resolution first = request_.moves.empty() ? solve_(request_) : solve_with_moves();
        if (std::holds_alternative<Conflict>(first) || request_.previous == nullptr) {
            return first;
        }
        best_ = std::get<Solution>(std::move(first));
        if (!request_.moves.empty()) {
            ranks.push_back(transformed(request_.previous->packages, Claim::to_release));
        }
        const std::set<Subject> upgraded = hold_upgrades();
        for (std::vector<Claim>& rank : ranks) {
            std::erase_if(rank, [&](const Claim& each) { return upgraded.contains(each.subject); });
            append_all(claims_, rank);
            append_all(limits_, transformed(rank, &Claim::limit));
            win_back();
        }
        append_all(request_.limits, kept_limits());
        return std::move(best_);
    }

private:
    std::optional<Solution> try_with(const Limits& limits) const try {
        check_interrupt();
        ResolveRequest trial = request_;
        trial.explain = false;
        append_all(trial.limits, limits);
        Resolution resolution = solve_(trial);
        auto* solution = std::get_if<Solution>(&resolution);
        return solution != nullptr ? std::optional(std::move(*solution)) : std::nullopt;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::no_solution) {
            throw;
        }
        return std::nullopt; // A build environment has none.
    }

    /// Gives nothing for a solution that will do, and else the bars of which one may help.
    using Review = std::function<std::optional<Limits>(const OfferedSection&, const Limits& bars)>;

    /// A limit is also met where its package is absent, as it may be under an ancient release of
    /// whatever needed it. This looks for a solution under `held` that `review` accepts, and leaves
    /// in `bars` what that took.
    std::optional<Solution> search(const Limits& held, Limits& bars, const Review& review,
                                   int& solves_left) const {
        Limits all = held;
        append_all(all, bars);
        auto trial = solves_left-- > 0 ? try_with(all) : std::nullopt;
        const auto ways = trial ? review(OfferedSection(trial->target), bars) : std::nullopt;
        if (!ways) {
            return trial;
        }
        for (const VersionLimit& bar : *ways) {
            bars.push_back(bar);
            if (auto found = search(held, bars, review, solves_left)) {
                return found;
            }
            bars.pop_back();
        }
        return std::nullopt;
    }

    Resolution solve_with_moves() {
        const Limits moves = transformed(request_.moves, &VersionRequest::limit);
        const LockedTarget none;
        const OfferedSection before(request_.previous != nullptr ? *request_.previous : none);
        const Review review = [&](const OfferedSection& after,
                                  const Limits& /*bars*/) -> std::optional<Limits> {
            for (const VersionLimit& move : moves) {
                if (after.breaks(move)) {
                    return Limits(); // A repository or a folder has one version.
                }
                const LockedPackage* had = before.package_under(move);
                if (had != nullptr && after.package_under(move) == nullptr) {
                    if (Limits bars = bars_on_evasion(*had, before.section(), after);
                        !bars.empty()) {
                        return bars;
                    }
                }
            }
            return std::nullopt;
        };
        Limits bars;
        int solves_left = most_solves_per_claim;
        auto solution = search({}, bars, review, solves_left);
        if (!solution) {
            return conflict_over_moves(before);
        }
        append_all(request_.limits, bars);
        return std::move(*solution);
    }

    Conflict conflict_over_moves(const OfferedSection& before) const {
        ResolveRequest asked = request_;
        asked.moves.clear();
        if (Resolution without = solve_(asked); std::holds_alternative<Conflict>(without)) {
            return std::get<Conflict>(std::move(without));
        }
        for (const VersionRequest& move : request_.moves) {
            const std::size_t count = request_count(asked);
            if (const LockedPackage* locked = before.package_under(move.limit())) {
                ask_for_move(move, *locked, asked.spec.requests);
            }
            if (count == request_count(asked)) {
                asked.moves.push_back(move);
            }
        }
        const std::string moves =
            list_in_words(each_in_backticks(transformed(request_.moves, &VersionRequest::text)));
        Conflict conflict{.causes = {fmt::format("nothing that needs {} allows it", moves)}};
        if (Resolution with = solve_(asked); std::holds_alternative<Conflict>(with)) {
            conflict = std::get<Conflict>(std::move(with));
        } else if (Resolution moved = solve_(request_); std::holds_alternative<Conflict>(moved)) {
            // A request may have what a move may not, such as a yanked file.
            conflict = std::get<Conflict>(std::move(moved));
        }
        conflict.hint = fmt::format("the lock is as it was; give `--upgrade-package` another "
                                    "version than {}, or change what rules it out in {}",
                                    moves, request_.spec.manifest.name);
        conflict.hint_kind = HintKind::other;
        return conflict;
    }

    static std::size_t request_count(const ResolveRequest& request) {
        return request.spec.requests.pypi.size() + request.spec.requests.conda.size();
    }

    /// What is being upgraded stays where the first solve has put it.
    std::set<Subject> hold_upgrades() {
        std::set<Subject> upgraded;
        const auto is_upgraded = [&](const LockedPackage& package) {
            return request_.upgrades(package.name) || request_.upgrades(Subject::of(package).name);
        };
        for (const LockedPackage& package : request_.previous->packages) {
            if (is_upgraded(package)) {
                upgraded.insert(Subject::of(package));
            }
        }
        for (const LockedPackage& package : best_.target.packages) {
            if (is_upgraded(package)) {
                upgrades_.push_back(Claim::to_release(package).limit());
            }
        }
        return upgraded;
    }

    Limits kept_limits() const {
        const OfferedSection best(best_.target);
        Limits kept = limits_;
        std::erase_if(kept, [&](const VersionLimit& limit) { return !best.keeps(limit); });
        return kept;
    }

    /// Winning one claim may bring in a package that breaks an earlier one, so each pass starts
    /// from the top.
    void win_back() {
        for (bool has_won = true; has_won;) {
            has_won = false;
            const OfferedSection best(best_.target);
            for (std::size_t i = 0; i < claims_.size() && !has_won; ++i) {
                if (best.breaks(limits_[i]) && tried_.insert(i).second) {
                    has_won = try_to_win(i, best);
                }
            }
        }
    }

    /// Whether the manifest or a wheel that is held rules the claim out, which needs no solve. A
    /// conda package may have another build that does not.
    bool is_plainly_lost(const Claim& claim, const Limits& held) const {
        const resolver::Holdings holdings(best_.target);
        return std::ranges::any_of(needs_against(claim, holdings), [&](const auto* need) {
            const LockedPackage* from = need->from;
            if (from == nullptr) {
                return true;
            }
            const Claim* rival = first_where(claims_, [&](const Claim& each) {
                return each.subject == Subject::of(*from) && each.versions.size() > 1;
            });
            const bool is_sure = !from->is_conda() && rival == nullptr &&
                                 need->text.find(';') == std::string_view::npos &&
                                 request_.spec.policy.overrides.empty();
            return is_sure && std::ranges::any_of(held, [&](const VersionLimit& limit) {
                       return limit.covers(PackageOffer::of(*from));
                   });
        });
    }

    /// Lets through only the source packages that are locked or chosen already, or are `held`.
    VersionLimit bar_on_new_builds(const Limits& held) const {
        Limits known = held;
        for (const LockedTarget* section : {request_.previous, &best_.target}) {
            for (const LockedPackage& package : section->packages) {
                if (package.is_source()) {
                    known.push_back(Claim::to_release(package).limit());
                }
            }
        }
        return {"would be built from source", std::mem_fn(&PackageOffer::is_source),
                [known](const PackageOffer& offer) {
                    return std::ranges::any_of(known, [&](const VersionLimit& limit) {
                        return limit.covers(offer) && limit.allows(offer);
                    });
                }};
    }

    bool try_to_win(std::size_t place, const OfferedSection& best) {
        Limits held = kept_limits();
        append_all(held, upgrades_);
        if (is_plainly_lost(claims_[place], held)) {
            return false;
        }
        held.push_back(limits_[place]);
        const Review review = [&](const OfferedSection& after,
                                  const Limits& bars) -> std::optional<Limits> {
            const VersionLimit* evaded = evaded_limit(held, bars, after);
            if (evaded == nullptr) {
                return std::nullopt;
            }
            const LockedPackage* gone = best.package_under(*evaded);
            return gone != nullptr ? bars_on_evasion(*gone, best.section(), after) : Limits();
        };
        Limits bars{bar_on_new_builds(held)};
        int solves_left = most_solves_per_claim;
        auto solution = search(held, bars, review, solves_left);
        if (!solution) {
            return false;
        }
        best_ = std::move(*solution);
        return true;
    }

    /// A limit that the trial meets only by doing without its package: that would be back, at
    /// another version, if the limit were lifted. Null if there is none.
    const VersionLimit* evaded_limit(const Limits& held, Limits others,
                                     const OfferedSection& trial) const {
        const auto is_gone = [&](const VersionLimit& limit) {
            return trial.package_under(limit) == nullptr;
        };
        if (is_gone(held.back())) {
            return &held.back();
        }
        if (std::ranges::none_of(held, is_gone)) {
            return nullptr;
        }
        std::ranges::remove_copy_if(held, std::back_inserter(others), is_gone);
        const Solution freed = try_with(others).value_or(Solution());
        const OfferedSection without(freed.target);
        return first_where(held, [&](const VersionLimit& limit) { return without.breaks(limit); });
    }

    ResolveRequest& request_;
    const SolveOnce& solve_;
    Solution best_;
    Limits upgrades_;
    std::vector<Claim> claims_; ///< of the ranks that have had their turn
    Limits limits_;             ///< one for each of those
    std::set<std::size_t> tried_;
};

} // namespace

Resolution solve_keeping(ResolveRequest& request, RankedClaims claims, const SolveOnce& solve) {
    if (claims.empty() && request.moves.empty()) {
        return solve(request);
    }
    return Keeper(request, solve).run(std::move(claims));
}

} // namespace lockstep
