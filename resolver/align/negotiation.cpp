#include "base/interrupt.hpp"
#include "base/os/workers.hpp"
#include "resolver/align/align.hpp"
#include "resolver/align/disputes.hpp"

#include <algorithm>

namespace lockstep {
namespace resolver {
namespace {

/// How many sets of wishes the complete search may try for one subject. The problem is NP-hard,
/// and a count, unlike a clock, gives the same lock everywhere.
constexpr std::size_t most_search_steps = 300;
/// Trials mostly wait for sources.
constexpr std::size_t parallel_trials = 8;

struct Trial {
    explicit Trial(AlignedSolve result) : solve(std::move(result)) {}

    AlignedSolve solve;
    Holdings holdings{solve.trial.target};
};

/// Where one target stands. It is solved again only when its section fails a wish.
struct Stance {
    std::vector<Wish> wishes;
    std::shared_ptr<const Trial> trial; ///< null while its section is the one that it has alone
    std::size_t tried_wishes = 0;       ///< how many of the wishes `settle` has seen
};

using Stances = std::vector<Stance>;

void add_wish(Stances& stances, const Dispute& dispute, Wish wish, bool is_binding) {
    wish.is_binding = is_binding;
    for (const std::size_t target : dispute.party) {
        stances[target].wishes.push_back(wish);
    }
}

/// Brings one group of targets into line. The major subjects are settled first, and then stay.
class Negotiation {
public:
    Negotiation(std::vector<Participant> targets, AlignMode mode, Reporter& reporter)
        : targets_(std::move(targets)), mode_(mode), reporter_(reporter) {}

    Stances run(const Stances& start) {
        if (lineup_of(start).differing().empty()) {
            return start;
        }
        const Stances chosen = choose_fewest_moves(start, Scope::major);
        const Stances agreed = search_split_subjects(descend(chosen, Scope::major), chosen, start);

        Stances held = agreed;
        const Lineup lineup = lineup_of(agreed);
        hold(held, agreed, [&](const Subject& each) { return lineup.is_major(each); });
        const Stances preferred = descend(choose_fewest_moves(held, Scope::minor), Scope::minor);
        // Another build of a minor subject may bring in a project.
        return disputes_in(lineup_of(preferred), Scope::major).empty() ? preferred : agreed;
    }

private:
    enum class Scope { major, minor };

    const Holdings& holdings_of(const Stances& stances, std::size_t target) const {
        return stances[target].trial ? stances[target].trial->holdings : targets_[target].alone();
    }

    Lineup lineup_of(const Stances& stances) const {
        std::vector<const Holdings*> all;
        all.reserve(stances.size());
        for (std::size_t target = 0; target < stances.size(); ++target) {
            all.push_back(&holdings_of(stances, target));
        }
        return Lineup(std::move(all));
    }

    static std::vector<Subject> differing_in(const Lineup& lineup, Scope scope) {
        std::vector<Subject> subjects = lineup.differing();
        std::erase_if(subjects, [&](const Subject& each) {
            return lineup.is_major(each) != (scope == Scope::major);
        });
        return subjects;
    }

    std::vector<Dispute> disputes_in(const Lineup& lineup, Scope scope) const {
        return disputes_over(differing_in(lineup, scope), lineup, targets_, parties_);
    }

    /// Binds each target to the releases that it has in `model`.
    void hold(Stances& stances, const Stances& model,
              const std::function<bool(const Subject&)>& is_held) const {
        for (std::size_t target = 0; target < stances.size(); ++target) {
            for (const auto& [subject, entry] : holdings_of(model, target).entries()) {
                if (!targets_[target].is_fixed(subject) && is_held(subject)) {
                    stances[target].wishes.push_back(
                        {subject, Wish::Relation::same, entry.release, true});
                }
            }
        }
    }

    /// Solves the targets that fail one of their new wishes. False if one has no solution.
    bool settle(Stances& stances) {
        check_interrupt();
        std::vector<std::size_t> failing;
        for (std::size_t target = 0; target < stances.size(); ++target) {
            Stance& stance = stances[target];
            const Holdings& now = holdings_of(stances, target);
            if (!std::ranges::all_of(std::span(stance.wishes).subspan(stance.tried_wishes),
                                     [&](const Wish& wish) { return now.meets(wish); })) {
                failing.push_back(target);
            }
            stance.tried_wishes = stance.wishes.size();
        }
        const auto solve = [&](std::size_t i) {
            const Participant& target = targets_[failing[i]];
            Stance& stance = stances[failing[i]];
            Alignment alignment = target.alignment_with(stance.wishes);
            auto solution = target.try_solve(alignment, reporter_);
            stance.trial = solution ? std::make_shared<Trial>(
                                          AlignedSolve{std::move(alignment), std::move(*solution)})
                                    : nullptr;
        };
        parallel_for(failing.size(), solve, parallel_trials);
        return std::ranges::all_of(
            failing, [&](std::size_t target) { return stances[target].trial != nullptr; });
    }

    /// Wishes for the aims of all independent disputes at once, until none is left. A party that
    /// does not follow is split. Most locks need no more than one round of this.
    Stances descend(const Stances& start, Scope scope) {
        for (Stances stances = start;;) {
            const Lineup lineup = lineup_of(stances);
            std::vector<Dispute> round = disputes_in(lineup, scope);
            if (round.empty()) {
                return stances;
            }
            keep_independent(round, lineup);
            Stances next = stances;
            for (const Dispute& dispute : round) {
                add_wish(next, dispute, dispute.aim, false);
            }
            if (!settle(next)) {
                next = stances;
            }
            bool is_spoilt = false;
            for (const Dispute& dispute : round) {
                is_spoilt = split_unless_met(dispute, lineup, next, start) || is_spoilt;
            }
            stances = is_spoilt ? Stances(start) : std::move(next);
        }
    }

    /// Gives whether a target has moved for a wish that is now withdrawn.
    bool split_unless_met(const Dispute& dispute, const Lineup& before, Stances& stances,
                          const Stances& start) {
        const Wish& aim = dispute.aim;
        const auto follows = [&](std::size_t each) {
            return holdings_of(stances, each).meets(aim);
        };
        if (std::ranges::all_of(dispute.party, follows)) {
            return false;
        }
        // Those that cannot reach another's release leave. From a descent, or if even the leaders
        // have moved away, the leaders do. So some always stay, and the splitting ends.
        const bool leaders_leave = aim.relation == Wish::Relation::at_most ||
                                   std::ranges::none_of(dispute.holders, follows);
        std::vector<std::size_t> leaving;
        for (std::size_t target = 0; target < stances.size(); ++target) {
            const bool is_holder = contains(dispute.holders, target);
            if (leaders_leave
                    ? is_holder && before[target].meets(aim)
                    : (is_holder || contains(dispute.party, target)) && !follows(target)) {
                leaving.push_back(target);
            }
        }
        parties_.set_apart(aim.subject, leaving);
        bool has_moved = false;
        for (const std::size_t target : dispute.party) {
            if (leaders_leave || contains(leaving, target)) {
                Stance& stance = stances[target];
                std::erase_if(stance.wishes, [&](const Wish& wish) {
                    return wish.subject == aim.subject && !wish.is_binding;
                });
                stance.tried_wishes = stance.wishes.size();
                has_moved =
                    has_moved || has_other_release(aim.subject, holdings_of(stances, target),
                                                   holdings_of(start, target));
            }
        }
        return has_moved;
    }

    static bool has_other_release(const Subject& subject, const Holdings& now,
                                  const Holdings& before) {
        const Holdings::Entry* old = before.find(subject);
        return old != nullptr && !now.meets({subject, Wish::Relation::same, old->release});
    }

    /// Tries to reunite the parties of each major subject in turn, by a search that starts from
    /// `chosen`, else from `start`. A subject that stays split does not move for a later one.
    Stances search_split_subjects(Stances best, const Stances& chosen, const Stances& start) {
        std::set<Subject> hopeless;
        for (;;) {
            const std::vector<Subject> subjects = differing_in(lineup_of(best), Scope::major);
            const Subject* subject = first_where(subjects, [&](const Subject& each) {
                return parties_.is_split(each) && !hopeless.contains(each);
            });
            if (subject == nullptr) {
                return best;
            }
            const Parties split = parties_;
            parties_.reunite(*subject);
            std::optional<Stances> found;
            for (const Stances* origin : {&chosen, &start}) {
                if (!found && (origin == &chosen || mode_ == AlignMode::converge)) {
                    Stances held = *origin;
                    hold(held, best, [&](const Subject& each) { return hopeless.contains(each); });
                    steps_left_ = most_search_steps;
                    // Most subjects fail by themselves, which takes two trials to show.
                    found =
                        search(held, *subject, true) ? search(held, *subject, false) : std::nullopt;
                }
            }
            if (found) {
                best = std::move(*found);
            } else {
                parties_ = split;
                hopeless.insert(*subject);
            }
        }
    }

    /// Looks for stances without a dispute over `focus`, and unless that is the `only` subject,
    /// over any major one. The common releases either meet all aims, or lie above the first aim
    /// that they miss, so the branches leave out no solution.
    std::optional<Stances> search(Stances stances, const Subject& focus, bool only) {
        if (steps_left_ == 0) {
            return std::nullopt;
        }
        --steps_left_;
        if (!settle(stances)) {
            return std::nullopt;
        }
        const Lineup lineup = lineup_of(stances);
        std::vector<Subject> subjects =
            only ? std::vector{focus} : differing_in(lineup, Scope::major);
        std::ranges::stable_partition(subjects, [&](const Subject& each) { return each == focus; });
        std::vector<Dispute> round = disputes_over(subjects, lineup, targets_, parties_);
        if (round.empty()) {
            return stances;
        }
        keep_independent(round, lineup);
        for (std::size_t met = round.size() + 1; met-- > 0;) {
            Stances branch = stances;
            for (const Dispute& dispute : std::span(round).first(met)) {
                add_wish(branch, dispute, dispute.aim, true);
            }
            if (met < round.size()) {
                const Dispute& missed = round[met];
                if (!missed.may_rise) {
                    continue;
                }
                add_wish(branch, missed,
                         {missed.aim.subject, Wish::Relation::above, missed.aim.release}, true);
            }
            if (auto found = search(std::move(branch), focus, only)) {
                return found;
            }
        }
        return std::nullopt;
    }

    /// The locked versions that have moved or gone, and at least how many more will have to.
    std::size_t cost_of(const Stances& stances) const {
        const Lineup lineup = lineup_of(stances);
        std::size_t cost = 0;
        for (std::size_t target = 0; target < stances.size(); ++target) {
            for (const auto& [subject, entry] : targets_[target].alone().entries()) {
                const Holdings::Entry* now = lineup[target].find(subject);
                cost += now == nullptr || std::is_neq(now->release.compare(entry.release)) ? 1 : 0;
            }
        }
        for (const Subject& subject : lineup.differing()) {
            const std::vector<std::size_t> holders = lineup.holders(subject);
            cost += std::ranges::min(transformed(holders, [&](std::size_t one) {
                return static_cast<std::size_t>(std::ranges::count_if(holders, [&](auto other) {
                    return std::is_neq(lineup.compare(one, other, subject));
                }));
            }));
        }
        return cost;
    }

    /// When converging, settles each dispute on that one of its offers which costs least.
    Stances choose_fewest_moves(Stances stances, Scope scope) {
        for (std::set<Subject> tried; mode_ == AlignMode::converge;) {
            const std::vector<Dispute> disputes = disputes_in(lineup_of(stances), scope);
            const Dispute* dispute = first_where(
                disputes, [&](const Dispute& each) { return !tried.contains(each.aim.subject); });
            if (dispute == nullptr) {
                break;
            }
            tried.insert(dispute->aim.subject);
            std::optional<Stances> best;
            for (const PackageVersion& offer : dispute->offers) {
                Stances option = stances;
                add_wish(option, *dispute, {dispute->aim.subject, Wish::Relation::same, offer},
                         true);
                if (settle(option) && (!best || cost_of(option) < cost_of(*best))) {
                    best = std::move(option);
                }
            }
            stances = std::move(best).value_or(stances);
        }
        return stances;
    }

    std::vector<Participant> targets_;
    AlignMode mode_;
    Reporter& reporter_;
    Parties parties_;
    std::size_t steps_left_ = 0;
};

/// `targets` has those that are solved first.
Stances negotiate(std::vector<Participant> targets, AlignMode mode, Reporter& reporter) {
    const std::vector<Participant> solved(targets.begin(),
                                          std::ranges::find_if(targets, &Participant::is_kept));
    Stances stances(solved.size());
    const auto is_upgrading = [](const Participant& target) {
        return std::ranges::any_of(target.alone().section().packages,
                                   [&](const auto& package) { return target.upgrades(package); });
    };
    // What is being upgraded is agreed on without the kept targets, which would hold it back.
    if (mode == AlignMode::upgrade || std::ranges::any_of(solved, is_upgrading)) {
        stances = Negotiation(solved, mode, reporter).run(stances);
        if (mode == AlignMode::upgrade || solved.size() == targets.size()) {
            return stances;
        }
        for (std::size_t place = 0; place < solved.size(); ++place) {
            const auto& trial = stances[place].trial;
            for (const auto& [subject, entry] :
                 (trial ? trial->holdings : solved[place].alone()).entries()) {
                if (solved[place].upgrades(*entry.package)) {
                    targets[place].fix(subject, entry.release);
                }
            }
            stances[place] = {.trial = trial};
        }
    }
    stances.resize(targets.size());
    return Negotiation(std::move(targets), mode, reporter).run(stances);
}

} // namespace
} // namespace resolver

std::vector<std::optional<AlignedSolve>> align_targets(const std::vector<AlignedTarget>& targets,
                                                       AlignMode mode, Reporter& reporter) {
    std::vector<std::optional<AlignedSolve>> solves(targets.size());
    for (const std::vector<std::size_t>& group : resolver::aligned_groups(targets)) {
        if (targets[group[0]].request == nullptr) {
            continue;
        }
        const resolver::Stances stances =
            resolver::negotiate(resolver::participants_of(group, targets, mode), mode, reporter);
        for (std::size_t i = 0; i < stances.size(); ++i) {
            if (stances[i].trial) {
                solves[group[i]] = stances[i].trial->solve;
            }
        }
    }
    return solves;
}

} // namespace lockstep
