#include "resolver/solve/sat.hpp"

#include <string>

// Older releases of libsolv name a member `requires`, which is a keyword of C++20.
#include <solv/solvversion.h>
#if LIBSOLV_VERSION < 724
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wkeyword-macro"
#define requires dep_requires
#define conflicts dep_conflicts
#endif
#include <solv/pool.h>
#include <solv/repo.h>
#include <solv/solver.h>
#undef requires
#undef conflicts

namespace lockstep::resolver {
namespace {

class IdQueue {
public:
    explicit IdQueue(const std::vector<Id>& ids) {
        queue_init(&queue_);
        queue_insertn(&queue_, 0, static_cast<int>(ids.size()), ids.data());
    }
    IdQueue(const IdQueue&) = delete;
    IdQueue& operator=(const IdQueue&) = delete;
    ~IdQueue() { queue_free(&queue_); }

    Queue* get() { return &queue_; }

private:
    Queue queue_{};
};

} // namespace

// Every solvable has the same name and provides nothing, which turns off libsolv's quadratic
// same-name rules. Its policy then picks among a job's solvables by `evr` alone.
struct Sat::State {
    std::unique_ptr<Pool, void (*)(Pool*)> pool{pool_create(), pool_free};
    std::unique_ptr<Solver, void (*)(Solver*)> solver{nullptr, solver_free};
    Repo* repo = repo_create(pool.get(), "variables");
    Id name = pool_str2id(pool.get(), "variable", 1);
    std::vector<Id> ranks;
    std::vector<Id> singles; ///< by variable: the dependency that it alone provides
    Variables fallbacks;     ///< by ranking: a free variable that lets it go unmet
    int dependencies = 0;

    /// An `evr` that falls as `place` grows.
    Id rank(std::size_t place) {
        while (ranks.size() <= place) {
            ranks.push_back(
                pool_str2id(pool.get(), std::to_string(999'999'999 - ranks.size()).c_str(), 1));
        }
        return ranks[place];
    }

    Id providers(const Variables& variables) const {
        return pool_queuetowhatprovides(pool.get(), IdQueue(variables).get());
    }

    Id dependency(const Variables& variables) {
        const Id id = pool_str2id(pool.get(), (std::to_string(dependencies++) + "d").c_str(), 1);
        pool_set_whatprovides(pool.get(), id, providers(variables));
        return id;
    }

    Id single(Variable variable) {
        singles.resize(static_cast<std::size_t>(pool->nsolvables));
        Id& id = singles[static_cast<std::size_t>(variable)];
        return id != 0 ? id : id = dependency({variable});
    }

    Solvable& solvable(Variable variable) const { return pool->solvables[variable]; }
    void append(Offset& list, Id id) const { list = repo_addid(repo, list, id); }
};

Sat::Sat() : state_(std::make_unique<State>()) {
    pool_createwhatprovides(state_->pool.get());
}

Sat::~Sat() = default;

Sat::Variable Sat::add_variable() {
    const Variable variable = repo_add_solvable(state_->repo);
    Solvable& solvable = state_->solvable(variable);
    solvable.name = state_->name;
    solvable.arch = ARCH_NOARCH;
    solvable.evr = state_->rank(0);
    return variable;
}

void Sat::require(Variable variable, const Variables& any_of) {
    state_->append(state_->solvable(variable).dep_requires,
                   any_of.size() == 1 ? state_->single(any_of[0]) : state_->dependency(any_of));
}

void Sat::require(Variable variable, Variable other) {
    state_->append(state_->solvable(variable).dep_requires, state_->single(other));
}

void Sat::exclude(Variable variable, Variable other) {
    if (variable == other) {
        require(variable, Variables());
    } else {
        state_->append(state_->solvable(variable).dep_conflicts, state_->single(other));
    }
}

bool Sat::solve(Variable goal, const std::vector<Variables>& rankings) {
    State& state = *state_;
    while (state.fallbacks.size() < rankings.size()) {
        state.fallbacks.push_back(add_variable());
    }
    // libsolv decides jobs in their order, and returns to the first open one after a conflict.
    std::vector<Id> jobs{SOLVER_INSTALL | SOLVER_SOLVABLE, goal};
    for (std::size_t i = 0; i < rankings.size(); ++i) {
        Variables choices = rankings[i];
        choices.push_back(state.fallbacks[i]);
        for (std::size_t place = 0; place < choices.size(); ++place) {
            state.solvable(choices[place]).evr = state.rank(place);
        }
        jobs.insert(jobs.end(),
                    {SOLVER_INSTALL | SOLVER_SOLVABLE_ONE_OF, state.providers(choices)});
    }
    state.solver.reset(solver_create(state.pool.get()));
    solver_set_flag(state.solver.get(), SOLVER_FLAG_IGNORE_RECOMMENDED, 1);
    solver_set_flag(state.solver.get(), SOLVER_FLAG_NO_INFARCHCHECK, 1);
    return solver_solve(state.solver.get(), IdQueue(jobs).get()) == 0;
}

bool Sat::is_true(Variable variable) const {
    return solver_get_decisionlevel(state_->solver.get(), variable) > 0;
}

} // namespace lockstep::resolver
