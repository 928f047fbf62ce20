#include "base/lists.hpp"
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
    bool sdist = false;
};

struct World {
    std::vector<std::vector<Release>> releases; ///< by project, in design order of preference
    std::vector<Need> conda_requests;
    std::vector<Need> wheel_requests;
    bool caps_sdists =
        false; ///< whether a release may rule out the newer ones of a project with sdists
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

/// Turns releases of the last three projects into sdists, which state few bounds.
void add_sdists(World& world, std::mt19937& random) {
    constexpr int first = 2;
    world.caps_sdists = random() % 3 == 0;
    world.wheel_requests.insert(world.wheel_requests.begin(), Need{0, 7U});
    for (int project = 0; project < projects; ++project) {
        for (Release& release : world.releases[project]) {
            release.sdist = project >= first && random() % 100 < (release.version < 3 ? 60U : 15U);
            std::erase_if(release.needs,
                          [&](const Need&) { return release.sdist && random() % 2 == 0; });
            if (project >= first && !release.sdist && random() % 2 == 0) {
                release.needs.push_back({0, 3U});
            }
            for (Need& need : release.needs) {
                if (need.project >= first && !world.caps_sdists) {
                    need.allowed = (need.allowed | need.allowed << 1U | need.allowed << 2U) & 7U;
                }
            }
        }
    }
}

/// By project, the index of its release, or -1.
using Assignment = std::vector<int>;

bool admits(const Need& need, int version) {
    return (need.allowed >> (version - 1) & 1U) != 0;
}

/// Null if the project is not installed.
const Release* release_in(const World& world, const Assignment& assignment, int project) {
    return assignment[project] < 0 ? nullptr : &world.releases[project][assignment[project]];
}

/// What the wheel of a conda release's version needs.
std::vector<Need> wheel_needs(const World& world, int project, const Release& build) {
    const Release* wheel = first_where(world.releases[project], [&](const Release& other) {
        return !other.conda && other.version == build.version;
    });
    return build.conda && wheel != nullptr ? wheel->needs : std::vector<Need>();
}

/// Which of its wheel's needs a conda build has when it meets a wheel requirement. The solver owes
/// less than all, and may heed any.
enum class Heeding { all, those_met };

/// Whether the requests hold and every assigned release is needed and content.
bool is_consistent(const World& world, const Assignment& assignment, Heeding heeding) {
    std::set<std::pair<int, bool>> reached;
    std::set<int> standing_in;
    std::function<bool(const Need&, bool)> holds = [&](const Need& need, bool from_conda) {
        const int index = assignment[need.project];
        if (index < 0) {
            return need.constrains;
        }
        const Release& release = world.releases[need.project][index];
        const bool allowed = admits(need, release.version);
        if (need.constrains) {
            return allowed || !release.conda;
        }
        if (!allowed || (from_conda && !release.conda)) {
            return false;
        }
        if (!from_conda && release.conda && standing_in.insert(need.project).second) {
            for (const Need& next : wheel_needs(world, need.project, release)) {
                const Release* other = release_in(world, assignment, next.project);
                const bool is_met = other != nullptr && admits(next, other->version);
                if ((is_met || heeding == Heeding::all) && !holds(next, false)) {
                    return false;
                }
            }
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

/// Whether a conda build that no conda request leads to meets a wheel requirement, and either
/// breaks a need of its own wheel or leaves one out although no conda package needs the build.
bool dodges_a_wheel(const World& world, const Assignment& assignment) {
    std::set<int> from_conda_requests;
    std::function<void(const Need&)> follow = [&](const Need& need) {
        if (!need.constrains && from_conda_requests.insert(need.project).second) {
            std::ranges::for_each(release_in(world, assignment, need.project)->needs, follow);
        }
    };
    std::ranges::for_each(world.conda_requests, follow);
    std::vector<Need> of_wheels = world.wheel_requests;
    std::vector<Need> of_builds;
    for (int project = 0; project < projects; ++project) {
        if (const Release* release = release_in(world, assignment, project)) {
            append_all(release->conda ? of_builds : of_wheels, release->needs);
        }
    }
    return std::ranges::any_of(of_wheels, [&](const Need& met) {
        const Release* build = release_in(world, assignment, met.project);
        if (build == nullptr || from_conda_requests.contains(met.project)) {
            return false;
        }
        const bool is_needed = std::ranges::any_of(of_builds, [&](const Need& need) {
            return need.project == met.project && !need.constrains;
        });
        return std::ranges::any_of(wheel_needs(world, met.project, *build), [&](const Need& need) {
            const Release* other = release_in(world, assignment, need.project);
            return other != nullptr ? !admits(need, other->version) : !is_needed;
        });
    });
}

/// Whether it holds an sdist below a wheel that the requests allow.
bool has_old_sdist(const World& world, const Assignment& assignment) {
    for (int project = 0; project < projects; ++project) {
        const Release* taken = release_in(world, assignment, project);
        const auto is_newer_wheel = [&](const Release& other) {
            return !other.sdist && other.version > taken->version &&
                   std::ranges::all_of(world.wheel_requests, [&](const Need& request) {
                       return request.project != project || admits(request, other.version);
                   });
        };
        if (taken != nullptr && taken->sdist &&
            std::ranges::any_of(world.releases[project], is_newer_wheel)) {
            return true;
        }
    }
    return false;
}

/// Those that every solver must see: no conda build in them gets round anything.
std::vector<Assignment> all_solutions(const World& world) {
    std::vector<Assignment> found;
    Assignment assignment(projects, -1);
    for (int project = 0; project < projects;) {
        if (is_consistent(world, assignment, Heeding::all)) {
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

/// Reads an sdist's metadata as the index gives it.
class IndexedSdists final : public SourceReader {
public:
    const SourceRelease& read(const SourceQuery& query) override {
        return releases_.emplace_back(SourceRelease{query.version,
                                                    LockedSdist{locked_file(*query.file)},
                                                    query.index->metadata(*query.file)});
    }

private:
    std::deque<SourceRelease> releases_;
};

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
            } else if (release.sdist) {
                sources.add_sdist(name_of(project), std::to_string(release.version), needs);
            } else {
                sources.add_wheel(name_of(project), std::to_string(release.version), needs);
            }
        }
    }
    IndexedSdists reader;
    ResolveRequest request{
        .spec = {.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"}};
    request.source_reader = &reader;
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

/// How far down its list each request had to go, in the order of decision. Only the first kind of
/// request is followed, because the dependencies of conda's are decided before the wheels.
std::vector<int> costs_of(const World& world, const Assignment& assignment) {
    const bool conda = !world.conda_requests.empty();
    return transformed(conda ? world.conda_requests : world.wheel_requests, [&](const Need& need) {
        return conda ? -release_in(world, assignment, need.project)->version
                     : assignment[need.project];
    });
}

/// Whether the first wheel request on which the two differ is met, in `found`, by a conda build
/// that another conda build needs. Its wheel may then have yielded.
bool differs_in_a_needed_build(const World& world, const Assignment& found,
                               const Assignment& other) {
    const Need* request = first_where(world.wheel_requests, [&](const Need& each) {
        return found[each.project] != other[each.project];
    });
    for (int project = 0; project < projects && request != nullptr; ++project) {
        const auto is_on_request = [&](const Need& need) {
            return need.project == request->project && !need.constrains;
        };
        if (const Release* release = release_in(world, found, project);
            release != nullptr && release->conda &&
            std::ranges::any_of(release->needs, is_on_request)) {
            return world.conda_requests.empty();
        }
    }
    return false;
}

/// Whether an earlier request may have conceded to another: it is better off in `found` than in
/// `other`, and one of its releases has a bound on some project.
bool gains_by_concession(const World& world, const Assignment& found, const Assignment& other) {
    const auto has_bound = [](const Release& release) {
        return std::ranges::any_of(release.needs,
                                   [](const Need& need) { return need.allowed != 7U; });
    };
    const auto gains = [&](const Need& request) {
        const int project = request.project;
        return (found[project] < other[project] ||
                release_in(world, found, project)->version >
                    release_in(world, other, project)->version) &&
               std::ranges::any_of(world.releases[project], has_bound);
    };
    return std::ranges::any_of(world.conda_requests, gains) ||
           std::ranges::any_of(world.wheel_requests, gains);
}

} // namespace

TEST_CASE("the solver agrees with brute force, whatever it loads ahead", "[resolver]") {
    int solvable = 0;
    int spared_sdists = 0;
    constexpr unsigned cases = 750;
    for (unsigned seed = 0; seed < cases; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        World world = random_world(random, seed % 3 == 0);
        if (seed % 3 == 1) {
            add_sdists(world, random);
        }
        const std::vector<Assignment> solutions = all_solutions(world);
        const Resolution resolution = solve(world, 100, random);
        if (const auto* conflict = std::get_if<Conflict>(&resolution)) {
            REQUIRE(solutions.empty());
            CHECK((conflict->sentences().size() >= 2 && conflict->sentences().size() <= 10 &&
                   !conflict->hint.empty()));
            continue;
        }
        ++solvable;
        const Assignment found = assignment_of(world, std::get<Solution>(resolution));
        REQUIRE(is_consistent(world, found, Heeding::those_met));
        REQUIRE_FALSE(dodges_a_wheel(world, found));
        bool spares_sdist = false;
        for (const Assignment& other : solutions) {
            const bool is_better = costs_of(world, other) < costs_of(world, found) &&
                                   !differs_in_a_needed_build(world, found, other) &&
                                   !gains_by_concession(world, found, other);
            if (has_old_sdist(world, other)) {
                spares_sdist = spares_sdist || is_better;
            } else {
                REQUIRE_FALSE(is_better);
                REQUIRE((world.caps_sdists || !has_old_sdist(world, found)));
            }
        }
        spared_sdists += spares_sdist ? 1 : 0;
        for (const unsigned percent_cheap : {0, 50}) {
            REQUIRE(assignment_of(world, std::get<Solution>(solve(world, percent_cheap, random))) ==
                    found);
        }
    }
    CHECK((solvable > 300 && solvable < 690));
    CHECK(spared_sdists > 10);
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
    CHECK(sources.metadata_reads < 500);
}
