#pragma once

#include <memory>
#include <vector>

namespace lockstep::resolver {

/// libsolv as a plain SAT solver. It sees no names or versions: those live in the clauses.
/// Clauses may be added between solves.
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
    /// If `variable` is true, so is one of `any_of`. An empty list makes it false.
    void require(Variable variable, const Variables& any_of);
    void require(Variable variable, Variable other);
    /// They are not both true.
    void exclude(Variable variable, Variable other);

    /// Looks for an assignment that makes `goal` true. Each ranking lists variables best
    /// first. Taken in turn, each gets its best variable that the earlier ones leave possible.
    bool solve(Variable goal, const std::vector<Variables>& rankings = {});
    /// In the assignment that the last solve found.
    bool is_true(Variable variable) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace lockstep::resolver
