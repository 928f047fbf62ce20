// Conflict-driven clause learning, with two watched literals, first-UIP clauses and assumptions, as
// in Eén and Sörensson, "An Extensible SAT-solver" (2003). It differs in how it decides: always in
// the caller's order, and always for true. Whatever is implied then follows from better-placed
// decisions alone, so the first assignment that it finds is the best one in that order.

#include "resolver/solve/sat.hpp"

#include "base/interrupt.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace lockstep::resolver {
namespace {

/// Twice the variable, plus one if it is negated.
using Literal = std::uint32_t;

Literal positive(Sat::Variable variable) {
    return 2 * static_cast<Literal>(variable);
}

Literal negation(Literal literal) {
    return literal ^ 1U;
}

Literal negative(Sat::Variable variable) {
    return negation(positive(variable));
}

/// All clauses in one array: each is its size, where its last search for a watch ended, and then
/// its literals, of which the first two are watched.
class Clauses {
public:
    using Id = std::uint32_t;
    static constexpr Id none = 0;

    Id add(std::span<const Literal> literals) {
        const auto id = static_cast<Id>(words_.size());
        words_.push_back(static_cast<std::uint32_t>(literals.size()));
        words_.push_back(2);
        words_.insert(words_.end(), literals.begin(), literals.end());
        return id;
    }

    std::span<Literal> operator[](Id id) { return {words_.data() + id + 2, words_[id]}; }
    void shorten(Id id, std::size_t size) { words_[id] = static_cast<std::uint32_t>(size); }
    std::uint32_t& search_place(Id id) { return words_[id + 1]; }

private:
    std::vector<std::uint32_t> words_{0};
};

} // namespace

class Sat::State {
public:
    Variable add_variable() {
        facts_.emplace_back();
        for (int sign = 0; sign < 2; ++sign) {
            holds_.push_back(0);
            watches_.emplace_back();
        }
        return static_cast<Variable>(facts_.size() - 1);
    }

    /// The clause takes effect with the next solve, so the last assignment can still be read.
    void add(std::span<const Literal> literals) { new_clauses_.push_back(clauses_.add(literals)); }

    void add_choice(Variable variable, const Variables& any_of) {
        scratch_.assign(1, negative(variable));
        for (const Variable other : any_of) {
            scratch_.push_back(positive(other));
        }
        add(scratch_);
        if (any_of.size() > 1) {
            Fact& owner = fact(positive(variable));
            choices_.push_back({clauses_.add(std::span(scratch_).subspan(1)), owner.last_choice});
            owner.last_choice = static_cast<std::uint32_t>(choices_.size() - 1);
        }
    }

    bool solve(const Variables& assumed, const std::vector<Variables>& rankings) {
        go_back_to(0);
        attach_new_clauses();
        for (;;) {
            if (const Clauses::Id conflict = propagate(); conflict != Clauses::none) {
                if (level() == assumption_level) {
                    blame(clauses_[conflict], assumed);
                    return false;
                }
                check_interrupt();
                learn_from(conflict);
            } else if (level() == 0) {
                if (!assume(assumed)) {
                    return false;
                }
            } else if (const auto decision = next_decision(rankings)) {
                levels_.push_back({trail_.size(), cursor_});
                assign(*decision, Clauses::none);
            } else {
                return true;
            }
        }
    }

    bool holds(Literal literal) const { return holds_[literal] != 0; }
    const std::vector<std::size_t>& blamed() const { return blamed_; }
    std::size_t work() const { return work_; }

private:
    /// Level 0 holds what is false whatever is assumed. Since the clauses hold while nothing is
    /// true, it never has a conflict. All assumptions share the next level.
    static constexpr std::uint32_t assumption_level = 1;

    /// What is known of a variable.
    struct Fact {
        Clauses::Id reason = Clauses::none; ///< none for a decision or an assumption
        std::uint32_t level = 0;
        std::uint32_t last_choice = 0; ///< in `choices_`, or 0
        bool is_marked = false;
    };

    /// Variables of which one must be true if their owner is, in the caller's order.
    struct Choice {
        Clauses::Id options = Clauses::none; ///< not watched, so never reordered
        std::uint32_t previous = 0;          ///< of the same owner, or 0
    };

    struct Watch {
        Literal other; ///< while it holds, the clause need not be read
        Clauses::Id clause : 31;
        bool is_pair : 1;
    };

    /// How many rankings, and how many literals of the trail, call for no further decision.
    struct Cursor {
        std::size_t rankings = 0;
        std::size_t trail = 0;
    };

    struct LevelStart {
        std::size_t trail = 0;
        Cursor cursor; ///< just before its decision
    };

    Fact& fact(Literal literal) { return facts_[literal / 2]; }
    bool fails(Literal literal) const { return holds(negation(literal)); }
    std::uint32_t level() const { return static_cast<std::uint32_t>(levels_.size()); }

    void assign(Literal literal, Clauses::Id reason) {
        holds_[literal] = 1;
        fact(literal).reason = reason;
        fact(literal).level = level();
        trail_.push_back(literal);
        ++work_;
    }

    void go_back_to(std::uint32_t target) {
        if (level() <= target) {
            return;
        }
        for (; trail_.size() > levels_[target].trail; trail_.pop_back()) {
            holds_[trail_.back()] = 0;
        }
        propagated_ = trail_.size();
        cursor_ = levels_[target].cursor;
        levels_.resize(target);
    }

    void watch(Clauses::Id id) {
        const auto clause = clauses_[id];
        watches_[clause[0]].push_back({clause[1], id, clause.size() == 2});
        watches_[clause[1]].push_back({clause[0], id, clause.size() == 2});
    }

    void attach_new_clauses() {
        for (const Clauses::Id id : new_clauses_) {
            const auto clause = clauses_[id];
            if (std::ranges::any_of(clause, [this](Literal each) { return holds(each); })) {
                continue;
            }
            const auto gone =
                std::ranges::remove_if(clause, [this](Literal l) { return fails(l); });
            clauses_.shorten(id, clause.size() - gone.size());
            if (clauses_[id].size() == 1) {
                assign(clause[0], id);
            } else {
                watch(id);
            }
        }
        new_clauses_.clear();
    }

    /// Moves the clause's second watch to a literal that does not fail, if it has one. The search
    /// goes on where the last one ended, since a package's candidates mostly fail in their order.
    bool move_watch(Clauses::Id id) {
        const auto clause = clauses_[id];
        std::uint32_t& place = clauses_.search_place(id);
        for (std::size_t left = clause.size() - 2; left > 0; --left) {
            if (!fails(clause[place])) {
                std::swap(clause[1], clause[place]);
                watches_[clause[1]].push_back({clause[0], id, false});
                return true;
            }
            place = place + 1 < clause.size() ? place + 1 : 2;
        }
        return false;
    }

    /// Sets all that the trail implies. Gives a clause that fails, or none.
    Clauses::Id propagate() {
        Clauses::Id conflict = Clauses::none;
        while (conflict == Clauses::none && propagated_ < trail_.size()) {
            const Literal failed = negation(trail_[propagated_++]);
            std::vector<Watch>& watches = watches_[failed];
            auto kept = watches.begin();
            for (Watch each : watches) {
                if (conflict == Clauses::none && !holds(each.other)) {
                    if (!each.is_pair) {
                        const auto clause = clauses_[each.clause];
                        each.other = clause[0] == failed ? clause[1] : clause[0];
                        clause[0] = each.other;
                        clause[1] = failed;
                        if (!holds(each.other) && move_watch(each.clause)) {
                            continue;
                        }
                    }
                    if (fails(each.other)) {
                        conflict = each.clause;
                    } else if (!holds(each.other)) {
                        assign(each.other, each.clause);
                    }
                }
                *kept++ = each;
            }
            watches.erase(kept, watches.end());
        }
        return conflict;
    }

    /// Each is followed through before the next, so that a proof leans on the early ones.
    bool assume(const Variables& assumed) {
        cursor_ = {.trail = trail_.size()};
        levels_.push_back({trail_.size(), cursor_});
        for (std::size_t place = 0; place < assumed.size(); ++place) {
            const Literal literal = positive(assumed[place]);
            if (fails(literal)) {
                blame({&literal, 1}, std::span(assumed).first(place));
                blamed_.push_back(place);
                return false;
            }
            if (!holds(literal)) {
                assign(literal, Clauses::none);
            }
            if (const Clauses::Id conflict = propagate(); conflict != Clauses::none) {
                blame(clauses_[conflict], assumed);
                return false;
            }
        }
        return true;
    }

    /// The rankings come first, then whatever a true variable still requires. The rest is false.
    std::optional<Literal> next_decision(const std::vector<Variables>& rankings) {
        for (; cursor_.rankings < rankings.size(); ++cursor_.rankings) {
            const Variables& ranking = rankings[cursor_.rankings];
            const auto best = std::ranges::find_if(
                ranking, [this](Variable each) { return !fails(positive(each)); });
            if (best != ranking.end() && !holds(positive(*best))) {
                return positive(*best);
            }
        }
        for (; cursor_.trail < trail_.size(); ++cursor_.trail) {
            const Literal owner = trail_[cursor_.trail];
            for (std::uint32_t at = owner % 2 == 0 ? fact(owner).last_choice : 0; at != 0;
                 at = choices_[at].previous) {
                const auto options = clauses_[choices_[at].options];
                if (std::ranges::none_of(options, [this](Literal each) { return holds(each); })) {
                    return *std::ranges::find_if(options, [this](Literal l) { return !fails(l); });
                }
            }
        }
        return std::nullopt;
    }

    /// Whether the variable was unmarked, and depends on what was assumed or decided.
    bool mark(Literal literal) {
        Fact& known = fact(literal);
        if (known.is_marked || known.level == 0) {
            return false;
        }
        known.is_marked = true;
        marked_.push_back(literal);
        return true;
    }

    void clear_marks() {
        for (const Literal literal : marked_) {
            fact(literal).is_marked = false;
        }
        marked_.clear();
    }

    /// Traces failing literals back to the assumptions that they follow from.
    void blame(std::span<const Literal> failing, std::span<const Variable> assumed) {
        for (const Literal literal : failing) {
            mark(literal);
        }
        for (std::size_t next = 0; next < marked_.size(); ++next) { // NOLINT: the list grows
            if (const Clauses::Id reason = fact(marked_[next]).reason; reason != Clauses::none) {
                for (const Literal literal : clauses_[reason]) {
                    mark(literal);
                }
            }
        }
        blamed_.clear();
        for (std::size_t place = 0; place < assumed.size(); ++place) {
            const Fact& known = fact(positive(assumed[place]));
            if (known.is_marked && known.reason == Clauses::none) {
                blamed_.push_back(place);
            }
        }
        clear_marks();
    }

    /// Resolves the conflict with the reasons of this level until one of its literals is left,
    /// which stands first in the result.
    void resolve_into_scratch(Clauses::Id conflict) {
        scratch_.assign(1, 0);
        auto last = trail_.end();
        std::size_t open = 0;
        for (Clauses::Id clause = conflict;; clause = fact(*last).reason) {
            for (const Literal literal : clauses_[clause]) {
                if (!mark(literal)) {
                    continue;
                }
                if (fact(literal).level == level()) {
                    ++open;
                } else {
                    scratch_.push_back(literal);
                }
            }
            do {
                --last;
            } while (!fact(*last).is_marked);
            if (--open == 0) {
                scratch_[0] = negation(*last);
                return;
            }
        }
    }

    void learn_from(Clauses::Id conflict) {
        resolve_into_scratch(conflict);
        const auto follows_from_others = [this](Literal literal) {
            const Clauses::Id reason = fact(literal).reason;
            return reason != Clauses::none &&
                   std::ranges::all_of(clauses_[reason], [this](Literal each) {
                       return fact(each).is_marked || fact(each).level == 0;
                   });
        };
        scratch_.erase(std::remove_if(scratch_.begin() + 1, scratch_.end(), follows_from_others),
                       scratch_.end());
        clear_marks();
        if (scratch_.size() == 1) {
            go_back_to(0);
            assign(scratch_[0], Clauses::none);
            return;
        }
        std::iter_swap(scratch_.begin() + 1,
                       std::ranges::max_element(scratch_.begin() + 1, scratch_.end(), {},
                                                [this](Literal each) { return fact(each).level; }));
        go_back_to(fact(scratch_[1]).level);
        const Clauses::Id learnt = clauses_.add(scratch_);
        watch(learnt);
        assign(scratch_[0], learnt);
    }

    Clauses clauses_;
    std::vector<Clauses::Id> new_clauses_;
    std::vector<Choice> choices_{Choice()};
    std::vector<Fact> facts_;                 ///< by variable
    std::vector<std::uint8_t> holds_;         ///< by literal
    std::vector<std::vector<Watch>> watches_; ///< by literal: the clauses to visit when it fails

    std::vector<Literal> trail_; ///< what holds, in the order in which it was set
    std::size_t propagated_ = 0;
    std::vector<LevelStart> levels_;
    Cursor cursor_;

    std::vector<Literal> marked_;
    std::vector<Literal> scratch_;
    std::vector<std::size_t> blamed_;
    std::size_t work_ = 0;
};

Sat::Sat() : state_(std::make_unique<State>()) {}

Sat::~Sat() = default;

Sat::Variable Sat::add_variable() {
    return state_->add_variable();
}

void Sat::require(Variable variable, const Variables& any_of) {
    state_->add_choice(variable, any_of);
}

void Sat::require(Variable variable, Variable other) {
    state_->add(std::array{negative(variable), positive(other)});
}

void Sat::exclude(Variable variable, Variable other) {
    const std::array literals{negative(variable), negative(other)};
    state_->add(std::span(literals).first(variable == other ? 1 : 2));
}

bool Sat::solve(const Variables& assumed, const std::vector<Variables>& rankings) {
    return state_->solve(assumed, rankings);
}

bool Sat::is_true(Variable variable) const {
    return state_->holds(positive(variable));
}

const std::vector<std::size_t>& Sat::blamed() const {
    return state_->blamed();
}

std::size_t Sat::work() const {
    return state_->work();
}

} // namespace lockstep::resolver
