#include "base/lists.hpp"
#include "resolver/solve/sat.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <numeric>
#include <random>

using namespace lockstep;
using resolver::Sat;

namespace {

constexpr int sat_variables = 11;

/// Bit v stands for variable v.
using Bits = unsigned;

Bits bits_of(const Sat::Variables& variables) {
    return std::accumulate(variables.begin(), variables.end(), 0U,
                           [](Bits bits, Sat::Variable each) { return bits | 1U << each; });
}

/// A solver, beside a list of all the assignments that its clauses allow.
struct CheckedSat {
    Sat sat;
    std::vector<Bits> models = std::vector<Bits>(1U << sat_variables);
    std::mt19937 random;

    explicit CheckedSat(unsigned seed) : random(seed) {
        std::iota(models.begin(), models.end(), 0U);
        for (int i = 0; i < sat_variables; ++i) {
            sat.add_variable();
        }
    }

    Sat::Variables some(std::size_t count) {
        Sat::Variables variables(count);
        std::ranges::generate(variables, [&] { return random() % sat_variables; });
        return variables;
    }

    void add_clause() {
        if (const Sat::Variables pair = some(2); random() % 5 < 2) {
            sat.exclude(pair[0], pair[1]);
            std::erase_if(models, [&](Bits each) { return (~each & bits_of(pair)) == 0; });
        } else {
            const Sat::Variables any_of =
                some(random() % 20 == 0 ? random() % 2 : 2 + random() % 3);
            sat.require(pair[0], any_of);
            std::erase_if(models, [&](Bits each) {
                return (each >> pair[0] & 1U) != 0 && (each & bits_of(any_of)) == 0;
            });
        }
    }

    Bits found() const {
        Bits bits = 0;
        for (int variable = 0; variable < sat_variables; ++variable) {
            bits |= sat.is_true(variable) ? 1U << variable : 0;
        }
        return bits;
    }
};

std::vector<Bits> holding(std::vector<Bits> models, const Sat::Variables& variables) {
    std::erase_if(models, [all = bits_of(variables)](Bits each) { return (~each & all) != 0; });
    return models;
}

std::vector<Bits> best_by(std::vector<Bits> models, const std::vector<Sat::Variables>& rankings) {
    for (const Sat::Variables& ranking : rankings) {
        for (const Sat::Variable variable : ranking) {
            if (auto better = holding(models, {variable}); !better.empty()) {
                models = std::move(better);
                break;
            }
        }
    }
    return models;
}

} // namespace

TEST_CASE("as clauses are added, each solve gives the best assignment or a true blame", "[sat]") {
    int solved = 0;
    int refuted = 0;
    for (unsigned seed = 0; seed < 200; ++seed) {
        CheckedSat checked(seed);
        for (int round = 0; round < 8; ++round) {
            CAPTURE(seed, round);
            for (int i = 0; i < 5; ++i) {
                checked.add_clause();
            }
            const Sat::Variables assumed = checked.some(checked.random() % 4);
            const std::vector rankings{checked.some(3), checked.some(2), checked.some(4)};
            if (checked.sat.solve(assumed, rankings)) {
                ++solved;
                REQUIRE(
                    contains(best_by(holding(checked.models, assumed), rankings), checked.found()));
            } else {
                ++refuted;
                const auto blamed =
                    transformed(checked.sat.blamed(), [&](std::size_t at) { return assumed[at]; });
                REQUIRE(holding(checked.models, blamed).empty());
            }
        }
    }
    CHECK(std::min(solved, refuted) > 300);
}

TEST_CASE("an assumption that plays no part is not blamed", "[sat]") {
    Sat sat;
    const Sat::Variables v{sat.add_variable(), sat.add_variable(), sat.add_variable(),
                           sat.add_variable(), sat.add_variable()};
    sat.require(v[0], {v[3], v[4]});
    sat.exclude(v[2], v[3]);
    sat.exclude(v[2], v[4]);

    CHECK_FALSE(sat.solve({v[0], v[1], v[2]}));
    CHECK(sat.blamed() == std::vector<std::size_t>{0, 2});
    CHECK(sat.solve({v[0], v[1]}));
}
