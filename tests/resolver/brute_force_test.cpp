#include "resolver/resolve.hpp"
#include "tests/support/memory_sources.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <random>

using namespace lockstep;

namespace {

constexpr int projects = 5;
constexpr int versions = 3;

/// A condition on a project. Bit v - 1 of `allowed` stands for version v.
struct Need {
    int project = 0;
    unsigned allowed = 0;
    bool asks_extra = false;  ///< for the extra `x` of the project
    bool under_extra = false; ///< it applies only with its owner's extra `x`
    bool constrains = false;
};

struct Release {
    bool conda = false;
    int version = 0;
    std::vector<Need> needs;
};

struct World {
    std::vector<std::vector<Release>> releases; ///< by project, in design order of preference
    std::vector<Need> conda_requests;
    std::vector<Need> wheel_requests;
};

std::string name_of(int project) {
    return fmt::format("p{}", project);
}

std::string text_of(const Need& need, bool conda) {
    std::string text = name_of(need.project) + (need.asks_extra ? "[x] >=1" : " >=1");
    for (int version = 1; version <= versions; ++version) {
        text += (need.allowed >> (version - 1) & 1U) != 0 ? "" : fmt::format(",!={}", version);
    }
    return text + (need.under_extra && !conda ? "; extra == 'x'" : "");
}

/// Either conda packages or extras take part, since a stand-in borrows its extras from a wheel.
World random_world(std::mt19937& random, bool with_conda) {
    const auto chance = [&](unsigned percent) { return random() % 100 < percent; };
    const auto need = [&](int project, bool conda) {
        return Need{project, chance(40) ? 7U : 1U + static_cast<unsigned>(random() % 7),
                    !with_conda && chance(30), false, conda && chance(25)};
    };
    World world;
    for (int project = 0; project < projects; ++project) {
        std::vector<Release> listed;
        std::vector<Release> conda_only;
        for (int version = versions; version >= 1; --version) {
            const bool has_wheel = chance(85);
            for (const bool conda : {false, true}) {
                if (conda ? !with_conda || !chance(70) : !has_wheel) {
                    continue;
                }
                Release release{conda, version, {}};
                for (int other = 0; other < projects; ++other) {
                    if (other != project && chance(28)) {
                        release.needs.push_back(need(other, conda));
                        release.needs.back().under_extra = !with_conda && chance(30);
                    }
                }
                (has_wheel ? listed : conda_only).push_back(release);
            }
        }
        listed.insert(listed.end(), conda_only.begin(), conda_only.end());
        world.releases.push_back(listed);
        if (with_conda && chance(20)) {
            world.conda_requests.push_back(need(project, false));
        } else if (project == 2 || chance(30)) {
            world.wheel_requests.push_back(need(project, false));
        }
    }
    return world;
}

/// By project, the index of its release, or -1.
using Assignment = std::vector<int>;

/// Whether the requests hold and every assigned release is needed and content.
bool is_consistent(const World& world, const Assignment& assignment) {
    std::set<std::pair<int, bool>> reached;
    std::function<bool(const Need&, bool)> holds = [&](const Need& need, bool from_conda) {
        const int index = assignment[need.project];
        if (index < 0) {
            return need.constrains;
        }
        const Release& release = world.releases[need.project][index];
        const bool allowed = (need.allowed >> (release.version - 1) & 1U) != 0;
        if (need.constrains) {
            return allowed || !release.conda;
        }
        if (!allowed || (from_conda && !release.conda)) {
            return false;
        }
        return !reached.emplace(need.project, need.asks_extra).second ||
               std::all_of(release.needs.begin(), release.needs.end(), [&](const Need& next) {
                   return (next.under_extra && !need.asks_extra) || holds(next, release.conda);
               });
    };
    const auto all_hold = [&](const std::vector<Need>& needs, bool conda) {
        return std::all_of(needs.begin(), needs.end(),
                           [&](const Need& need) { return holds(need, conda); });
    };
    if (!all_hold(world.conda_requests, true) || !all_hold(world.wheel_requests, false)) {
        return false;
    }
    for (int project = 0; project < projects; ++project) {
        if (assignment[project] >= 0 && !reached.contains({project, false}) &&
            !reached.contains({project, true})) {
            return false;
        }
    }
    return true;
}

std::vector<Assignment> all_solutions(const World& world) {
    std::vector<Assignment> found;
    Assignment assignment(projects, -1);
    for (int project = 0; project < projects;) {
        if (is_consistent(world, assignment)) {
            found.push_back(assignment);
        }
        for (project = 0;
             project < projects && ++assignment[project] == std::ssize(world.releases[project]);
             ++project) {
            assignment[project] = -1;
        }
    }
    return found;
}

Resolution solve(const World& world, unsigned percent_cheap, std::mt19937& random) {
    testing::MemorySources sources;
    sources.is_cheap = [&](const pypi::IndexFile&) { return random() % 100 < percent_cheap; };
    sources.add_conda("python", "3.12.0", {});
    for (int project = 0; project < projects; ++project) {
        std::vector<Release> releases = world.releases[project];
        std::shuffle(releases.begin(), releases.end(), random);
        for (const Release& release : releases) {
            std::vector<std::string> needs;
            std::vector<std::string> constrains;
            for (const Need& need : release.needs) {
                (need.constrains ? constrains : needs).push_back(text_of(need, release.conda));
            }
            if (release.conda) {
                needs.emplace_back("python");
                sources.add_conda(name_of(project), std::to_string(release.version), needs,
                                  constrains);
            } else {
                sources.add_wheel(name_of(project), std::to_string(release.version), needs);
            }
        }
    }
    ResolveRequest request{
        .spec = {.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"}};
    for (const Need& need : world.conda_requests) {
        request.spec.requests.conda.push_back(conda::MatchSpec::parse(text_of(need, true)));
    }
    for (const Need& need : world.wheel_requests) {
        request.spec.requests.pypi.push_back(pypi::Requirement::parse(text_of(need, false)));
    }
    Reporter silent;
    return resolve(request, sources, silent);
}

Assignment assignment_of(const World& world, const Solution& solution) {
    Assignment assignment(projects, -1);
    for (const LockedPackage& package : solution.target.packages) {
        if (package.name == "python") {
            continue;
        }
        const int project = package.name.str()[1] - '0';
        const auto& releases = world.releases[project];
        REQUIRE(assignment[project] == -1);
        assignment[project] = static_cast<int>(
            std::find_if(releases.begin(), releases.end(),
                         [&](const Release& release) {
                             return release.conda == package.is_conda() &&
                                    std::to_string(release.version) == package.version.str();
                         }) -
            releases.begin());
    }
    return assignment;
}

/// Narrows the solutions to those that give each request in turn its best release. Only the first
/// kind of request is followed, because the dependencies of conda's are decided before the wheels.
std::vector<Assignment> best_for_requests(const World& world, std::vector<Assignment> solutions) {
    const bool conda = !world.conda_requests.empty();
    for (const Need& need : conda ? world.conda_requests : world.wheel_requests) {
        const auto cost = [&](const Assignment& each) {
            return conda ? -world.releases[need.project][each[need.project]].version
                         : each[need.project];
        };
        const int best = cost(
            *std::min_element(solutions.begin(), solutions.end(),
                              [&](const auto& a, const auto& b) { return cost(a) < cost(b); }));
        std::erase_if(solutions, [&](const Assignment& each) { return cost(each) != best; });
    }
    return solutions;
}

} // namespace

TEST_CASE("the solver agrees with brute force, whatever it loads ahead", "[resolver]") {
    int solvable = 0;
    constexpr unsigned cases = 500;
    for (unsigned seed = 0; seed < cases; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const World world = random_world(random, seed % 2 == 0);
        const std::vector<Assignment> solutions = all_solutions(world);
        const Resolution resolution = solve(world, 100, random);
        REQUIRE(std::holds_alternative<Solution>(resolution) == !solutions.empty());
        if (solutions.empty()) {
            const auto& conflict = std::get<Conflict>(resolution);
            CHECK((conflict.sentences().size() >= 2 && conflict.sentences().size() <= 10 &&
                   !conflict.hint.empty()));
            continue;
        }
        ++solvable;
        const Assignment found = assignment_of(world, std::get<Solution>(resolution));
        const std::vector<Assignment> best = best_for_requests(world, solutions);
        REQUIRE(std::count(best.begin(), best.end(), found) == 1);
        for (const unsigned percent_cheap : {0, 50}) {
            REQUIRE(assignment_of(world, std::get<Solution>(solve(world, percent_cheap, random))) ==
                    found);
        }
    }
    CHECK((solvable > 200 && solvable < 460));
}

TEST_CASE("backtracking through many releases reads little beyond them", "[resolver]") {
    testing::MemorySources sources;
    for (int version = 1; version <= 600; ++version) {
        sources.add_wheel("client", std::to_string(version), {fmt::format("core=={}", version)});
        sources.add_wheel("core", std::to_string(version), {version > 500 ? "web>=2" : "web"});
    }
    sources.add_wheel("web", "1", {});
    sources.add_wheel("web", "2", {});
    const ResolveRequest request{
        .spec = {.facts = {.glibc = Level{2, 28}},
                 .python = "3.12",
                 .interpreter = Interpreter::system,
                 .requests = Requests{.pypi = {pypi::Requirement::parse("client"),
                                               pypi::Requirement::parse("web<2")}}}};
    Reporter silent;

    const Resolution resolution = resolve(request, sources, silent);

    CHECK(std::get<Solution>(resolution).target.packages.at(0).version.str() == "500");
    CHECK(sources.metadata_reads < 450);
}
