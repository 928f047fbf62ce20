#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace lockstep::resolver {

/// A SAT solver for clauses that all hold while nothing is true. It sees no names or versions:
/// those live in the clauses. Clauses may be added between solves, and what one solve learns
/// serves all later ones, whatever they assume.
class Sat {
public:
    using Variable = int;
    using Variables = std::vector<Variable>;

    Sat();
    Sat(const Sat&) = delete;
    Sat& operator=(const Sat&) = delete;
    ~Sat();

    /// Variables are numbered consecutively.
    Variable add_variable();
    /// If `variable` is true, so is one of `any_of`, which are tried in their order. An empty list
    /// makes it false.
    void require(Variable variable, const Variables& any_of);
    void require(Variable variable, Variable other);
    /// They are not both true.
    void exclude(Variable variable, Variable other);

    /// Looks for an assignment that makes all of `assumed` true. Each ranking lists variables best
    /// first. Taken in turn, each gets its best variable that the earlier ones leave possible.
    bool solve(const Variables& assumed, const std::vector<Variables>& rankings = {});
    /// In the assignment that the last solve found.
    bool is_true(Variable variable) const;
    /// After a solve that failed, the places in `assumed` of those that its proof used, ascending.
    const std::vector<std::size_t>& blamed() const;
    /// How many values all solves have set: a measure of time that is the same on any machine.
    std::size_t work() const;

private:
    class State;
    std::unique_ptr<State> state_;
};

} // namespace lockstep::resolver
