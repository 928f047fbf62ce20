#include "resolver/align/disputes.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

using TargetPlaces = std::vector<std::size_t>;

/// Each pair of holders whose releases differ, with the older first.
std::vector<std::pair<std::size_t, std::size_t>>
unequal_pairs(const TargetPlaces& holders, const Subject& subject, const Lineup& lineup) {
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (const std::size_t older : holders) {
        for (const std::size_t newer : holders) {
            if (std::is_lt(lineup.compare(older, newer, subject))) {
                pairs.emplace_back(older, newer);
            }
        }
    }
    return pairs;
}

/// The holders' releases, newest first, each with the number of those that have it.
std::vector<std::pair<PackageVersion, std::size_t>>
tally_releases(TargetPlaces holders, const Subject& subject, const Lineup& lineup) {
    std::ranges::stable_sort(
        holders, [&](auto a, auto b) { return std::is_gt(lineup.compare(a, b, subject)); });
    std::vector<std::pair<PackageVersion, std::size_t>> tally;
    for (const std::size_t holder : holders) {
        const PackageVersion& release = lineup.release(holder, subject);
        if (tally.empty() || std::is_neq(tally.back().first.compare(release))) {
            tally.emplace_back(release, 0);
        }
        ++tally.back().second;
    }
    return tally;
}

/// Gives the dispute its aim. False if there is nothing to be done.
bool take_aim(Dispute& dispute, const Lineup& lineup) {
    const Subject& subject = dispute.aim.subject;
    std::set<std::size_t> by_own_wish;
    std::set<std::size_t> behind_by_own_wish;
    for (const auto& [older, newer] : unequal_pairs(dispute.holders, subject, lineup)) {
        const Divergence& divergence = lineup.between(older, newer);
        if (!divergence.variant_behind(subject).empty()) {
            return false;
        }
        if (!divergence.own_doing(lineup[older], subject).empty()) {
            by_own_wish.insert(older);
            behind_by_own_wish.insert(older);
        }
        if (!divergence.own_doing(lineup[newer], subject).empty()) {
            by_own_wish.insert(newer);
        }
    }
    TargetPlaces anchors;
    TargetPlaces leaders;
    for (const std::size_t holder : dispute.holders) {
        const bool is_fixed = !contains(dispute.party, holder);
        if (!(is_fixed ? by_own_wish : behind_by_own_wish).contains(holder)) {
            (is_fixed ? anchors : leaders).push_back(holder);
        }
    }
    const auto tally = tally_releases(anchors.empty() ? leaders : anchors, subject, lineup);
    if (tally.empty()) {
        return false;
    }
    if (anchors.empty()) {
        dispute.offers = transformed(tally, [](const auto& each) { return each.first; });
    } else {
        dispute.offers = {
            std::ranges::max_element(tally, {}, [](auto& each) { return each.second; })->first};
    }
    dispute.aim.release = dispute.offers.back();
    if (dispute.offers.size() > 1) {
        dispute.aim.relation = Wish::Relation::at_most;
        dispute.may_rise = by_own_wish.empty();
    }
    return std::ranges::any_of(dispute.party,
                               [&](std::size_t each) { return !lineup[each].meets(dispute.aim); });
}

} // namespace

std::size_t Parties::of(const Subject& subject, std::size_t target) const {
    const auto* sets = find_in(splits_, subject);
    std::size_t party = sets != nullptr ? sets->size() : 0;
    while (party > 0 && !contains((*sets)[party - 1], target)) {
        --party;
    }
    return party;
}

void Parties::set_apart(const Subject& subject, const std::vector<std::size_t>& targets) {
    splits_[subject].push_back(targets);
}

std::vector<Dispute> disputes_over(const std::vector<Subject>& subjects, const Lineup& lineup,
                                   const std::vector<Participant>& targets,
                                   const Parties& parties) {
    std::vector<Dispute> disputes;
    for (const Subject& subject : subjects) {
        std::map<std::size_t, Dispute> by_party;
        for (std::size_t target = 0; target < targets.size(); ++target) {
            Dispute& dispute = by_party[parties.of(subject, target)];
            dispute.aim.subject = subject;
            if (!targets[target].is_fixed(subject)) {
                dispute.party.push_back(target);
            }
            if (lineup[target].find(subject) != nullptr) {
                dispute.holders.push_back(target);
            }
        }
        for (auto& [party, dispute] : by_party) {
            if (!dispute.party.empty() && take_aim(dispute, lineup)) {
                disputes.push_back(std::move(dispute));
            }
        }
    }
    return disputes;
}

void keep_independent(std::vector<Dispute>& disputes, const Lineup& lineup) {
    std::set<std::tuple<std::size_t, std::size_t, Subject>> pulls;
    std::vector<Dispute> kept;
    for (Dispute& dispute : disputes) {
        const Subject& subject = dispute.aim.subject;
        const auto pairs = unequal_pairs(dispute.holders, subject, lineup);
        const auto pull = [&](std::size_t from, std::size_t to) {
            return std::tuple(from, to, lineup.between(from, to).knot_of(subject));
        };
        if (std::ranges::none_of(
                pairs, [&](auto pair) { return pulls.contains(pull(pair.second, pair.first)); })) {
            for (const auto& [older, newer] : pairs) {
                pulls.insert(pull(older, newer));
            }
            kept.push_back(std::move(dispute));
        }
    }
    disputes = std::move(kept);
}

} // namespace lockstep::resolver
