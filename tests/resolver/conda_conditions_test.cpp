#include "lockfiles/lock/graph.hpp"
#include "resolver/resolve.hpp"
#include "tests/support/memory_sources.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <random>
#include <set>

namespace lockstep::conditions_test {
namespace {

constexpr int name_count = 5;
constexpr int newest_version = 3;

/// By package, its version; 0 if it is absent.
using Versions = std::array<int, name_count>;

struct Range {
    int package = 0;
    int least = 1;
    int most = newest_version;

    bool has(int version) const { return version >= least && version <= most; }
    std::string str() const { return fmt::format("p{}>={},<={}", package, least, most); }
};

struct Spec {
    Range range;
    bool asks_extra = false;
    bool under_extra = false;
    bool constrains = false;
    std::vector<Range> tests;
    bool any_test = false; ///< whether they are joined by `or`

    bool applies(const Versions& installed) const {
        const auto holds = [&](const Range& test) { return test.has(installed[test.package]); };
        return any_test && !tests.empty() ? std::ranges::any_of(tests, holds)
                                          : std::ranges::all_of(tests, holds);
    }

    std::string str() const {
        std::string when;
        for (const Range& test : tests) {
            when += (when.empty() ? "" : any_test ? " or " : " and ") + test.str();
        }
        return fmt::format("{}[extras=[{}]{}]", range.str(), asks_extra ? "x" : "",
                           when.empty() ? "" : ",when=\"" + when + "\"");
    }
};

struct Channel {
    std::array<std::array<std::vector<Spec>, newest_version + 1>, name_count> specs;
    std::vector<Spec> requests;
};

Channel random_channel(std::mt19937& random) {
    const auto below = [&](unsigned count) { return static_cast<int>(random() % count); };
    const auto range = [&](int package) {
        const int least = below(2) == 0 ? 1 : 1 + below(newest_version);
        return Range{package, least, below(2) == 0 ? newest_version : least};
    };
    const auto spec = [&](int package) {
        Spec made{.range = range(package), .asks_extra = below(3) == 0, .any_test = below(2) == 0};
        for (int count = below(3); count > 0; --count) {
            made.tests.push_back(range(below(name_count)));
        }
        return made;
    };
    Channel channel;
    for (int package = 0; package < name_count; ++package) {
        for (int version = 1; version <= newest_version; ++version) {
            for (int other = 0; other < name_count; ++other) {
                if (other != package && below(5) < 3) {
                    Spec& added = channel.specs[package][version].emplace_back(spec(other));
                    added.constrains = below(5) == 0;
                    added.under_extra = !added.constrains && below(4) == 0;
                }
            }
        }
    }
    channel.requests = {Spec{.range = range(0)}, spec(1), spec(2)};
    return channel;
}

/// Whether the requests bring in exactly these packages, and all that applies holds.
bool is_solution(const Channel& channel, const Versions& versions) {
    Versions reached{};
    std::set<int> with_extra;
    bool holds = true;
    const auto follow = [&](const Spec& spec) {
        const int package = spec.range.package;
        if (!spec.applies(reached) || (spec.constrains && reached[package] == 0)) {
            return;
        }
        holds = holds && spec.range.has(versions[package]);
        reached[package] = versions[package];
        if (spec.asks_extra && !spec.constrains) {
            with_extra.insert(package);
        }
    };
    // Each round but the last adds a package or an extra.
    for (int round = 0; round <= 2 * name_count && holds; ++round) {
        std::ranges::for_each(channel.requests, follow);
        for (int package = 0; package < name_count; ++package) {
            for (const Spec& spec : channel.specs[package][reached[package]]) {
                if (!spec.under_extra || with_extra.contains(package)) {
                    follow(spec);
                }
            }
        }
    }
    return holds && reached == versions;
}

/// The newest version of the first request in any solution, or 0. The others, to which it may
/// concede, must be no older than in `floor`.
int best_first_version(const Channel& channel, const Versions& floor = {}) {
    int best = 0;
    Versions versions{};
    for (int package = 0; package < name_count;) {
        if (versions[0] > best && versions[1] >= floor[1] && versions[2] >= floor[2] &&
            is_solution(channel, versions)) {
            best = versions[0];
        }
        for (package = 0; package < name_count && ++versions[package] > newest_version; ++package) {
            versions[package] = 0;
        }
    }
    return best;
}

Resolution solve_channel(const Channel& channel) {
    testing::MemorySources sources;
    for (int package = 0; package < name_count; ++package) {
        for (int version = 1; version <= newest_version; ++version) {
            conda::Record& record =
                sources.add_conda(fmt::format("p{}", package), std::to_string(version), {});
            for (const Spec& spec : channel.specs[package][version]) {
                (spec.constrains    ? record.constrains
                 : spec.under_extra ? record.extra_depends["x"]
                                    : record.depends)
                    .push_back(spec.str());
            }
        }
    }
    ResolveRequest request{.spec = {.name = "cpu", .facts = {.glibc = Level{2, 28}}}};
    for (const Spec& spec : channel.requests) {
        request.spec.requests.conda.push_back(conda::MatchSpec::parse(spec.str()));
    }
    Reporter silent;
    return resolve(request, sources, silent);
}

TEST_CASE("conda's conditions and extras agree with brute force", "[resolver]") {
    int solvable = 0;
    int conceded = 0;
    for (unsigned seed = 0; seed < 300; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const Channel channel = random_channel(random);
        const int best = best_first_version(channel);
        const Resolution resolution = solve_channel(channel);
        REQUIRE(std::holds_alternative<Solution>(resolution) == (best > 0));
        if (best == 0) {
            continue;
        }
        ++solvable;
        const LockedTarget& target = std::get<Solution>(resolution).target;
        const DependencyGraph graph(target);
        Versions found{};
        for (const LockedPackage& package : target.packages) {
            found.at(package.name.str()[1] - '0') = package.version.str()[0] - '0';
            REQUIRE(graph.nearest_dependent(package) != nullptr);
        }
        REQUIRE(is_solution(channel, found));
        REQUIRE(found[0] == best_first_version(channel, found));
        conceded += found[0] < best ? 1 : 0;
    }
    CHECK((solvable > 100 && solvable < 290));
    CHECK(conceded < 10);
}

} // namespace
} // namespace lockstep::conditions_test
