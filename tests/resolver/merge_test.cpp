// Merges and moves of random locks, judged by trying every set of packages.

#include "base/lists.hpp"
#include "resolver/keep/given_up.hpp"
#include "resolver/keep/keeping.hpp"
#include "resolver/resolve.hpp"
#include "tests/support/memory_sources.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <random>

using namespace lockstep;

namespace {

constexpr int package_count = 6;
constexpr int version_count = 3;

/// By package, its version, or 0 if it is absent.
using Versions = std::array<int, package_count>;
using Wanted = std::set<int>;

/// Every version of every package, as wheels or as conda's builds.
class Universe {
public:
    explicit Universe(std::mt19937& random) : is_conda_(random() % 3 == 0) {
        sources_.add_conda("python", "3.12.0", {});
        for (int package = 0; package < package_count; ++package) {
            std::vector<int> usual;
            for (int other = package + 1; other < package_count; ++other) {
                usual.insert(usual.end(), random() % 100 < 40 ? 1 : 0, other);
            }
            for (int version = 1; version <= version_count; ++version) {
                publish(package, version, usual, random);
            }
        }
    }

    TargetSpec spec(const Wanted& wanted) const {
        TargetSpec spec{.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"};
        for (const int package : wanted) {
            const std::string name = fmt::format("p{}", package);
            if (is_conda_) {
                spec.requests.conda.push_back(conda::MatchSpec::parse(name));
            } else {
                spec.requests.pypi.push_back(pypi::Requirement::parse(name));
            }
        }
        return spec;
    }

    std::optional<LockedTarget> solve(ResolveRequest request, const RankedClaims& claims = {}) {
        Reporter silent;
        request.explain = false;
        const Resolution resolution = solve_keeping(
            request, claims, [&](const auto& trial) { return resolve(trial, sources_, silent); });
        const auto* solution = std::get_if<Solution>(&resolution);
        return solution != nullptr ? std::optional(solution->target) : std::nullopt;
    }

    std::optional<LockedTarget> move(const LockedTarget& section, int package, int version) {
        const auto move = VersionRequest::parse(fmt::format("p{}=={}", package, version));
        return solve(
            {.spec = section.spec, .previous = &section, .upgrade = {move.name}, .moves = {move}});
    }

    /// Every consistent set that holds what is wanted and nothing needless.
    std::vector<Versions> all_sets(const Wanted& wanted) const {
        std::vector<Versions> sets{{}};
        for (int package = 0; package < package_count; ++package) {
            std::vector<Versions> longer;
            for (Versions set : sets) {
                bool is_needed = wanted.contains(package);
                unsigned allowed = ~0U;
                for (int user = 0; user < package; ++user) {
                    if (const unsigned* mask = find_in(needs_, Need{user, set.at(user), package})) {
                        is_needed = true;
                        allowed &= *mask;
                    }
                }
                for (int version = 0; version <= version_count; ++version) {
                    set.at(package) = version;
                    if (is_needed == (version > 0) && (allowed >> version & 1U) != 0) {
                        longer.push_back(set);
                    }
                }
            }
            sets = std::move(longer);
        }
        return sets;
    }

private:
    using Need = std::array<int, 3>; ///< a package, its version, and the package that it needs

    void publish(int package, int version, const std::vector<int>& usual, std::mt19937& random) {
        std::vector<std::string> texts;
        for (const int other : usual) {
            if (random() % 100 < 15) {
                continue;
            }
            const unsigned mask = (random() % 2 == 0 ? 7U : 1U + random() % 7) << 1U;
            needs_[{package, version, other}] = mask;
            texts.push_back(fmt::format("p{} >=1", other));
            for (int barred = 1; barred <= version_count; ++barred) {
                texts.back() += (mask >> barred & 1U) != 0 ? "" : fmt::format(",!={}", barred);
            }
        }
        if (is_conda_) {
            sources_.add_conda(fmt::format("p{}", package), std::to_string(version), texts);
        } else {
            sources_.add_wheel(fmt::format("p{}", package), std::to_string(version), texts);
        }
    }

    bool is_conda_;
    testing::MemorySources sources_;
    std::map<Need, unsigned> needs_; ///< bit v stands for version v
};

Versions versions_of(const LockedTarget& section) {
    Versions versions{};
    for (const LockedPackage& package : section.packages) {
        if (package.name != "python") {
            versions.at(package.name.str()[1] - '0') = std::stoi(package.version.str());
        }
    }
    return versions;
}

struct Branch {
    Wanted wanted;
    LockedTarget section;
};

/// Adds, removes and moves packages. A step without a solution is left out.
Branch worked_on(Branch branch, Universe& universe, std::mt19937& random) {
    for (int step = 0; step < 3; ++step) {
        const int package = static_cast<int>(random() % package_count);
        Wanted wanted = branch.wanted;
        if (random() % 6 == 0 && wanted.size() > 1) {
            wanted.erase(package);
        } else if (versions_of(branch.section).at(package) == 0) {
            wanted.insert(package);
        }
        if (auto section =
                universe.solve({.spec = universe.spec(wanted), .previous = &branch.section})) {
            branch = {wanted, std::move(*section)};
        }
        const int version = 1 + static_cast<int>(random() % version_count);
        branch.section = universe.move(branch.section, package, version).value_or(branch.section);
    }
    return branch;
}

/// Whether one of the sets has `package` at one of `versions`, and all the versions of `kept`.
bool can_join(const std::vector<Versions>& sets, const std::map<int, std::set<int>>& kept,
              int package, const std::set<int>& versions) {
    return std::ranges::any_of(sets, [&](const Versions& set) {
        return versions.contains(set.at(package)) && std::ranges::all_of(kept, [&](auto& each) {
                   return each.second.contains(set.at(each.first));
               });
    });
}

/// Whether `after` lacks a change that one of the sets has beside all the changes that it keeps.
bool loses_needlessly(const std::vector<Versions>& sets,
                      const std::map<int, std::set<int>>& changes, const Versions& after) {
    auto kept = changes;
    std::erase_if(kept, [&](auto& each) { return !each.second.contains(after.at(each.first)); });
    // Of two sides' versions either counts as kept, but the newer must cost something to lose.
    auto kept_as_new = kept;
    for (auto& [package, versions] : kept_as_new) {
        versions.erase(versions.begin(), versions.find(after.at(package)));
    }
    return std::ranges::any_of(changes, [&](const auto& change) {
        const auto& [package, versions] = change;
        const int newer = *versions.rbegin();
        if (after.at(package) == 0 || after.at(package) == newer) {
            return false;
        }
        return kept.contains(package) ? can_join(sets, kept_as_new, package, {newer})
                                      : can_join(sets, kept, package, versions);
    });
}

} // namespace

TEST_CASE("a merge loses no change that can coexist with those that it keeps", "[merge]") {
    int pairs = 0;
    int with_losses = 0;
    int won_back = 0;
    int lost_by_ours = 0;
    for (unsigned seed = 0; pairs < 200; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        Universe universe(random);
        const Branch base = worked_on({.wanted = {0, 1}}, universe, random);
        const Branch ours = worked_on(base, universe, random);
        const Branch theirs = worked_on(base, universe, random);
        const Versions before = versions_of(base.section);
        if (base.section.packages.empty() || versions_of(ours.section) == before ||
            versions_of(theirs.section) == before) {
            continue;
        }
        ++pairs;
        Wanted wanted;
        std::map<int, std::set<int>> changes;
        for (int package = 0; package < package_count; ++package) {
            const bool is_ours = ours.wanted.contains(package) != base.wanted.contains(package);
            if ((is_ours ? ours : theirs).wanted.contains(package)) {
                wanted.insert(package);
            }
            for (const Branch* side : {&ours, &theirs}) {
                if (const int version = versions_of(side->section).at(package);
                    version != 0 && version != before.at(package)) {
                    changes[package].insert(version);
                }
            }
        }

        const TargetSpec spec = universe.spec(wanted);
        const MergeSides sides{Lock{{base.section}}, {{ours.section}}, {{theirs.section}}};
        const MergedSection merged = merge_section(sides, spec, {spec}).value();
        const ResolveRequest request{.spec = spec, .previous = &merged.start};
        const auto result = universe.solve(request, merged.claims);
        const std::vector<Versions> sets = universe.all_sets(wanted);
        REQUIRE(result.has_value() == !sets.empty());
        if (!result) {
            continue;
        }
        const Versions after = versions_of(*result);
        CAPTURE(before, versions_of(ours.section), versions_of(theirs.section), after);
        REQUIRE(contains(sets, after));

        CHECK_FALSE(loses_needlessly(sets, changes, after));
        const auto one_sided = universe.solve({.spec = spec, .previous = &ours.section});
        lost_by_ours += loses_needlessly(sets, changes, versions_of(one_sided.value())) ? 1 : 0;

        std::set<std::string> lost;
        for (const auto& [package, versions] : changes) {
            for (const int version : versions) {
                if (after.at(package) != 0 && after.at(package) != version) {
                    lost.insert(fmt::format("p{} {}", package, version));
                }
            }
        }
        std::set<std::string> named;
        for (const GivenUp& change : given_up(merged, *result)) {
            named.insert(change.name + " " + change.lost);
        }
        CHECK(named == lost);
        with_losses += lost.empty() ? 0 : 1;
        won_back += versions_of(universe.solve(request).value()) != after ? 1 : 0;
    }
    // The pairs are hard enough that preferences alone would not do.
    CHECK(with_losses >= 20);
    CHECK(won_back >= 3);
    // Taking our side and locking again fails the same check.
    CHECK(lost_by_ours >= 50);
}

TEST_CASE("a move reaches any version that can be had, and moves nothing needlessly", "[merge]") {
    int refused = 0;
    for (unsigned seed = 0; seed < 150; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        Universe universe(random);
        const Branch start = worked_on({.wanted = {0, 1}}, universe, random);
        const Versions before = versions_of(start.section);
        const int moved = static_cast<int>(random() % package_count);
        if (before.at(moved) == 0) {
            continue;
        }
        const int version = 1 + before.at(moved) % version_count;
        const std::vector<Versions> sets = universe.all_sets(start.wanted);
        const auto result = universe.move(start.section, moved, version);
        REQUIRE(result.has_value() == can_join(sets, {}, moved, {version}));
        if (!result) {
            ++refused;
            continue;
        }
        const Versions after = versions_of(*result);
        REQUIRE(contains(sets, after));
        CHECK(after.at(moved) == version);
        std::map<int, std::set<int>> kept{{moved, {version}}};
        for (int package = 0; package < package_count; ++package) {
            if (before.at(package) != 0 && after.at(package) == before.at(package)) {
                kept[package] = {before.at(package)};
            }
        }
        for (int package = 0; package < package_count; ++package) {
            if (!kept.contains(package) && before.at(package) != 0 && after.at(package) != 0) {
                CHECK_FALSE(can_join(sets, kept, package, {before.at(package)}));
            }
        }
    }
    CHECK(refused > 0);
}
