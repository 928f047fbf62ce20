#include "compare/pip/search.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"

#include <algorithm>
#include <set>

namespace lockstep::pip {
namespace {

// pip's own figures.
constexpr std::size_t most_rounds = 200'000;
constexpr std::size_t bold_share = 10; ///< long jumps may use one in this many of the rounds left
constexpr std::size_t clashes_to_promote = 5;

/// All that is known about one slot.
struct Question {
    Demands demands;
    std::vector<Offer*> options;
    std::set<const Offer*> refuted;
};

/// One point of the search. Copies share their questions.
struct Position {
    std::vector<std::pair<Slot, Offer*>> decisions; ///< oldest first
    std::map<Slot, std::shared_ptr<const Question>> questions;
    Demands last_clash;

    Offer* chosen(const Slot& slot) const {
        const auto found = std::ranges::find_if(
            decisions, [&](const auto& decision) { return decision.first == slot; });
        return found == decisions.end() ? nullptr : found->second;
    }

    std::set<Slot> open_slots() const {
        std::set<Slot> open;
        for (const auto& [slot, question] : questions) {
            const Offer* offer = chosen(slot);
            if (offer == nullptr || !std::ranges::all_of(question->demands, [&](const Demand* one) {
                    return one->accepts(*offer);
                })) {
                open.insert(slot);
            }
        }
        return open;
    }
};

/// Offers each version's best usable file until `take` accepts one. Opens files only on the way.
bool first_of(const Question& question, const std::function<bool(Offer&)>& take) {
    const pypi::Version* done = nullptr;
    for (Offer* offer : question.options) {
        if ((done != nullptr && *done == offer->version) ||
            Finder::open(*offer) == Offer::State::mislabelled) {
            continue;
        }
        done = &offer->version;
        if (offer->state == Offer::State::usable && !question.refuted.contains(offer) &&
            take(*offer)) {
            return true;
        }
    }
    return false;
}

std::set<Slot> slots_in(const Demands& clash) {
    std::set<Slot> slots;
    for (const Demand* demand : clash) {
        slots.insert({demand->slot, demand->parent_slot});
    }
    return slots;
}

class Search {
public:
    explicit Search(Catalogue& catalogue) : catalogue_(catalogue) {}

    Outcome run() {
        Position start;
        for (const Demand* request : catalogue_.requests()) {
            if (!impose(start, *request, outcome_.clash)) {
                return std::move(outcome_);
            }
        }
        trail_ = {start, start};
        std::optional<std::size_t> bold_until;
        for (std::size_t round = 0; round < most_rounds; ++round) {
            check_interrupt();
            if (is_bold_ && before_long_jumps_) {
                bold_until = bold_until.value_or(round + (most_rounds - round) / bold_share);
                if (round >= *bold_until) {
                    undo_long_jumps();
                    continue;
                }
            }
            const std::set<Slot> open = trail_.back().open_slots();
            if (open.empty()) {
                collect(trail_.back());
                return std::move(outcome_);
            }
            if (!step(open)) {
                return std::move(outcome_);
            }
        }
        outcome_.gave_up = true;
        return std::move(outcome_);
    }

private:
    /// Works out the question's options, and keeps it if there is one.
    bool restate(Position& position, const Slot& slot, Question& question) {
        const auto base = position.questions.find(project_in(slot));
        const bool has_base = base != position.questions.end() && base->first != slot;
        question.options =
            catalogue_.options(question.demands, has_base ? base->second->demands : Demands{});
        if (!first_of(question, [](Offer&) { return true; })) {
            return false;
        }
        position.questions[slot] = std::make_shared<const Question>(question);
        return true;
    }

    /// Adds a demand to a position. If no file is left, adds all demands on its slot to `clash`.
    bool impose(Position& position, const Demand& demand, Demands& clash) {
        const auto known = position.questions.find(demand.slot);
        Question question = known == position.questions.end() ? Question{} : *known->second;
        question.demands.push_back(&demand);
        if (restate(position, demand.slot, question)) {
            return true;
        }
        for (const Demand* one : question.demands) {
            add_once(clash, one);
        }
        return false;
    }

    /// The open slots to choose among: Python, else those in the last clash, else those often in
    /// one.
    std::set<Slot> most_urgent(const std::set<Slot>& open) {
        const Position& now = trail_.back();
        for (const Demand* demand : now.last_clash) {
            for (const Slot& slot : {demand->slot, demand->parent_slot}) {
                clashes_[slot] += now.chosen(slot) == nullptr ? 1 : 0;
            }
        }
        const std::set<Slot> involved = slots_in(now.last_clash);
        std::map<int, std::set<Slot>> tiers;
        for (const Slot& slot : open) {
            tiers[slot == python_slot       ? 0
                  : involved.contains(slot) ? 1
                  : is_promoted(slot)       ? 2
                                            : 3]
                .insert(slot);
        }
        return tiers.begin()->second;
    }

    bool is_promoted(const Slot& slot) { return clashes_[slot] >= clashes_to_promote; }

    /// A slot's key, of which the lowest is decided first: URLs, pins, upper bounds, the user's
    /// order, any bound, the name.
    auto rank(const Slot& slot) {
        using Operator = pypi::Specifier::Operator;
        bool is_direct = false;
        bool is_pinned = false;
        bool is_capped = false;
        bool is_bounded = false;
        for (const Demand* demand : trail_.back().questions.at(slot)->demands) {
            is_direct = is_direct || demand->is_direct;
            is_pinned = is_pinned || demand->requirement.specifiers.is_pin();
            for (const pypi::Specifier& clause : demand->requirement.specifiers.clauses()) {
                is_bounded = true;
                is_capped = is_capped || clause.op == Operator::less ||
                            clause.op == Operator::less_equal ||
                            clause.op == Operator::compatible ||
                            (clause.op == Operator::equal && clause.wildcard);
            }
        }
        return std::tuple(!is_promoted(slot), !is_direct, !is_pinned, !is_capped,
                          catalogue_.request_order(slot), !is_bounded, slot);
    }

    /// Makes one decision or takes some back. False if there is no solution.
    bool step(const std::set<Slot>& open) {
        const std::set<Slot> urgent = open.size() > 1 ? most_urgent(open) : open;
        const Slot slot = *std::ranges::min_element(
            urgent, [&](const Slot& a, const Slot& b) { return rank(a) < rank(b); });
        Demands clash;
        if (decide(slot, clash)) {
            withdraw_demands_of_unseated(open);
            trail_.push_back(Position(trail_.back()));
        } else if (jump_back(slots_in(clash))) {
            trail_.back().last_clash = std::move(clash);
        } else if (is_bold_ && before_long_jumps_) {
            undo_long_jumps();
        } else {
            outcome_.clash = std::move(clash);
            return false;
        }
        return true;
    }

    bool decide(const Slot& slot, Demands& clash) {
        const auto question = trail_.back().questions.at(slot);
        return first_of(*question, [&](Offer& offer) {
            if (tried_.insert(&offer).second) {
                outcome_.tried.push_back(&offer);
            }
            Position next = trail_.back();
            for (const Demand* demand : catalogue_.demands_of(slot, offer)) {
                if (!impose(next, *demand, clash)) {
                    return false;
                }
            }
            std::erase_if(next.decisions,
                          [&](const auto& decision) { return decision.first == slot; });
            next.decisions.emplace_back(slot, &offer);
            trail_.back() = std::move(next);
            return true;
        });
    }

    /// A decision may unseat earlier ones. Their demands go, but the options are not widened again.
    void withdraw_demands_of_unseated(const std::set<Slot>& open_before) {
        Position& now = trail_.back();
        std::set<Slot> unseated = now.open_slots();
        std::erase_if(unseated, [&](const Slot& slot) {
            return open_before.contains(slot) || now.chosen(slot) == nullptr;
        });
        if (unseated.empty()) {
            return;
        }
        for (auto& entry : now.questions) {
            Question question = *entry.second;
            std::erase_if(question.demands,
                          [&](const Demand* one) { return unseated.contains(one->parent_slot); });
            entry.second = std::make_shared<const Question>(std::move(question));
        }
    }

    /// Takes decisions back up to one that demands something of the clash, and gives the position
    /// that this one led to. While the search is bold it skips even unrelated decisions, which may
    /// lose a solution, so it remembers where it first did.
    std::optional<Position> unwind(const std::set<Slot>& involved) {
        while (!trail_.empty() && !trail_.back().decisions.empty()) {
            Position undone = std::move(trail_.back());
            trail_.pop_back();
            const auto [slot, offer] = undone.decisions.back();
            if (!involved.contains(slot) && !is_bold_) {
                return undone;
            }
            if (!involved.contains(slot) && !before_long_jumps_) {
                before_long_jumps_ = trail_;
            }
            const Demands& demands = catalogue_.demands_of(slot, *offer);
            if (undone.decisions.size() == 1 ||
                std::ranges::any_of(
                    demands, [&](const Demand* one) { return involved.contains(one->slot); })) {
                return undone;
            }
            if (trail_.size() <= 1) {
                break;
            }
        }
        return std::nullopt;
    }

    bool refute(const Slot& slot, const std::set<const Offer*>& offers) {
        Position& now = trail_.back();
        const auto known = now.questions.find(slot);
        if (offers.empty() || known == now.questions.end()) {
            return true;
        }
        Question question = *known->second;
        question.refuted.insert(offers.begin(), offers.end());
        return restate(now, slot, question);
    }

    bool jump_back(const std::set<Slot>& involved) {
        while (trail_.size() >= 3) {
            trail_.pop_back();
            const std::optional<Position> undone = unwind(involved);
            if (!undone || trail_.empty()) {
                return false;
            }
            trail_.push_back(Position(trail_.back()));
            const auto& [slot, offer] = undone->decisions.back();
            if (std::ranges::all_of(undone->questions,
                                    [&](const auto& entry) {
                                        return refute(entry.first, entry.second->refuted);
                                    }) &&
                refute(slot, {offer})) {
                return true;
            }
        }
        return false;
    }

    void undo_long_jumps() {
        is_bold_ = false;
        trail_ = std::move(before_long_jumps_).value_or(trail_);
        before_long_jumps_.reset();
    }

    /// A decision whose only demands came from files that were replaced later is not installed.
    void collect(const Position& position) {
        auto& chosen = outcome_.chosen;
        const auto is_live = [&](const Demand* demand) {
            const auto parent = chosen.find(demand->parent_slot);
            return demand->parent == nullptr ||
                   (parent != chosen.end() && parent->second == demand->parent);
        };
        for (std::size_t count = SIZE_MAX; count != chosen.size();) {
            count = chosen.size();
            for (const auto& [slot, offer] : position.decisions) {
                const Demands& demands = position.questions.at(slot)->demands;
                if (std::ranges::any_of(demands, is_live)) {
                    chosen.emplace(slot, offer);
                }
            }
        }
        chosen.erase(Slot(python_slot));
    }

    Catalogue& catalogue_;
    Outcome outcome_;
    /// A position after each decision, and a working copy of the last.
    std::vector<Position> trail_;
    std::optional<std::vector<Position>> before_long_jumps_;
    bool is_bold_ = true;
    std::map<Slot, std::size_t> clashes_;
    std::set<const Offer*> tried_;
};

} // namespace

Outcome search(Catalogue& catalogue) {
    return Search(catalogue).run();
}

} // namespace lockstep::pip
