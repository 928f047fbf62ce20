#include "base/text.hpp"
#include "resolver/align/align.hpp"
#include "resolver/torch/resolve_target.hpp"
#include "tests/support/memory_sources.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <deque>
#include <fmt/format.h>
#include <random>

using namespace lockstep;

namespace {

constexpr int project_count = 5;
constexpr int version_count = 3;
constexpr unsigned graph_count = 500;

/// By project, a version; 0 where it is absent.
using Versions = std::array<int, project_count>;
/// By project, the versions that are allowed, as bits from 1 up.
using Needs = std::map<int, unsigned>;

/// What one target can have and asks for.
struct Machine {
    std::string name;
    std::map<std::pair<int, int>, Needs> releases;
    Needs requests;
};

struct Site {
    bool conda = false;
    std::array<int, project_count> days_between_releases{}; ///< 0 where no date is known
    std::vector<Machine> machines;
};

std::vector<std::string> texts_for(const Needs& needs) {
    std::vector<std::string> texts;
    for (const auto& [project, allowed] : needs) {
        texts.push_back(fmt::format("p{} >=1", project));
        for (int version = 1; version <= version_count; ++version) {
            texts.back() += (allowed >> version & 1U) != 0 ? "" : fmt::format(",!={}", version);
        }
    }
    return texts;
}

/// Machines lack releases, and a few of their files have other requirements.
Site random_site(std::mt19937& random, unsigned percent_unlike) {
    const auto chance = [&](unsigned percent) { return random() % 100 < percent; };
    const auto needs_of = [&](int owner, unsigned percent) {
        Needs needs;
        for (int project = 0; project < project_count; ++project) {
            if (project != owner && chance(percent)) {
                needs[project] = (chance(65) ? 7U : 1U + static_cast<unsigned>(random() % 7)) << 1U;
            }
        }
        return needs;
    };
    Site site{.conda = chance(35)};
    Machine model{.requests = needs_of(-1, 25)};
    model.requests[2] = 7U << 1U;
    for (int project = 0; project < project_count; ++project) {
        site.days_between_releases.at(project) = site.conda || chance(50) ? 0 : 200;
        for (int version = 1; version <= version_count; ++version) {
            model.releases[{project, version}] = needs_of(project, 30);
        }
    }
    for (std::size_t count = 2 + random() % 3; count > 0; --count) {
        Machine& machine = site.machines.emplace_back(model);
        machine.name = fmt::format("t{}", count);
        std::erase_if(machine.releases, [&](const auto&) { return chance(percent_unlike); });
        for (auto& [release, needs] : machine.releases) {
            needs = chance(percent_unlike / 3) ? needs_of(release.first, 30) : needs;
        }
    }
    return site;
}

/// The part of `chosen` that the machine's requests lead to, if that is a solution.
std::optional<Versions> closure(const Machine& machine, const Versions& chosen) {
    Versions reached{};
    const std::function<bool(const Needs&)> hold = [&](const Needs& needs) {
        return std::ranges::all_of(needs, [&](const auto& need) {
            const int version = chosen.at(need.first);
            const Needs* next = find_in(machine.releases, std::pair(need.first, version));
            return next != nullptr && (need.second >> version & 1U) != 0 &&
                   (std::exchange(reached.at(need.first), version) != 0 || hold(*next));
        });
    };
    return hold(machine.requests) ? std::optional(reached) : std::nullopt;
}

bool is_recent(const Site& site, const Versions& got, const Versions& alone) {
    for (int project = 0; project < project_count; ++project) {
        const int behind = got.at(project) == 0 ? 0 : alone.at(project) - got.at(project);
        if (behind * site.days_between_releases.at(project) > 365) {
            return false;
        }
    }
    return true;
}

/// Every way of giving the machines one version of each project, within the limit of a year.
std::vector<std::vector<Versions>> common_sets(const Site& site,
                                               const std::vector<Versions>& alone) {
    std::vector<std::vector<Versions>> sets;
    Versions chosen;
    chosen.fill(1);
    for (int project = 0; project < project_count;) {
        std::vector<Versions> set;
        for (std::size_t i = 0; i < site.machines.size(); ++i) {
            if (const auto got = closure(site.machines[i], chosen);
                got && is_recent(site, *got, alone[i])) {
                set.push_back(*got);
            }
        }
        if (set.size() == site.machines.size()) {
            sets.push_back(set);
        }
        for (project = 0; project < project_count && ++chosen.at(project) > version_count;
             ++project) {
            chosen.at(project) = 1;
        }
    }
    return sets;
}

std::set<std::string> differing_names(const std::vector<Versions>& set) {
    std::set<std::string> names;
    for (int project = 0; project < project_count; ++project) {
        std::set<int> versions{0};
        for (const Versions& each : set) {
            versions.insert(each.at(project));
        }
        if (versions.size() > 2) {
            names.insert(fmt::format("p{}", project));
        }
    }
    return names;
}

int moves_between(const std::vector<Versions>& before, const std::vector<Versions>& after) {
    int moves = 0;
    for (std::size_t i = 0; i < before.size(); ++i) {
        for (int project = 0; project < project_count; ++project) {
            const int old = before[i].at(project);
            moves += old != 0 && old != after[i].at(project) ? 1 : 0;
        }
    }
    return moves;
}

Versions versions_in(const LockedTarget& section) {
    Versions versions{};
    for (const LockedPackage& package : section.packages) {
        if (package.name != "python") {
            versions.at(package.name.str()[1] - '0') = std::stoi(package.version.str());
        }
    }
    return versions;
}

void publish(const Site& site, const Machine& machine, testing::MemorySources& sources) {
    sources.add_conda("python", "3.12.0", {});
    for (const auto& [release, needs] : machine.releases) {
        const auto [project, version] = release;
        std::vector<std::string> texts = texts_for(needs);
        if (site.conda) {
            texts.emplace_back("python");
            sources.add_conda(fmt::format("p{}", project), std::to_string(version), texts);
            continue;
        }
        const std::int64_t days = site.days_between_releases.at(project);
        sources.add_file({.filename = fmt::format("p{}-{}-py3-none-any.whl", project, version),
                          .upload_time = Timestamp{days * version * 24 * 60 * 60}},
                         texts);
    }
}

struct Locking {
    const std::vector<LockedTarget>* previous = nullptr;
    std::size_t kept = 0; ///< how many of those are not solved again
    AlignMode mode = AlignMode::follow;
    bool reads_ahead = true;
};

struct Locked {
    std::vector<Versions> alone;
    std::vector<LockedTarget> alone_sections;
    std::vector<Versions> aligned;
    std::vector<LockedTarget> sections;
    AlignmentReport report;
};

/// Gives nothing if a machine has no solution by itself.
std::optional<Locked> lock_site(const Site& site, const Locking& how = {}) {
    Reporter silent;
    Locked locked;
    std::deque<testing::MemorySources> sources;
    std::deque<ResolveRequest> requests;
    std::vector<AlignedTarget> targets;
    locked.alone_sections.reserve(site.machines.size());
    for (const Machine& machine : site.machines) {
        const std::size_t place = targets.size();
        publish(site, machine, sources.emplace_back());
        sources.back().is_cheap = [&](const pypi::IndexFile&) { return how.reads_ahead; };
        ResolveRequest& request = requests.emplace_back();
        request.spec = {.name = machine.name, .facts = {.glibc = Level{2, 28}}, .python = "3.12"};
        request.explain = false;
        if (how.previous != nullptr && place < how.previous->size()) {
            request.previous = &how.previous->at(place);
        }
        for (const std::string& text : texts_for(machine.requests)) {
            if (site.conda) {
                request.spec.requests.conda.push_back(conda::MatchSpec::parse(text));
            } else {
                request.spec.requests.pypi.push_back(pypi::Requirement::parse(text));
            }
        }
        const Resolution resolution = resolve_target(request, sources.back(), silent);
        if (std::holds_alternative<Conflict>(resolution)) {
            return std::nullopt;
        }
        locked.alone_sections.push_back(std::get<Solution>(resolution).target);
        targets.push_back(place < how.kept ? AlignedTarget{request.previous}
                                           : AlignedTarget{&locked.alone_sections.back(), &request,
                                                           &sources.back()});
    }
    const auto solves = align_targets(targets, how.mode, silent);
    for (std::size_t i = 0; i < targets.size(); ++i) {
        locked.sections.push_back(*targets[i].section);
        if (const auto& solve = solves[i]) {
            ResolveRequest last = requests[i];
            last.alignment = solve->alignment;
            locked.sections[i] =
                std::get<Solution>(resolve_target(last, sources[i], silent)).target;
            REQUIRE(versions_in(locked.sections[i]) == versions_in(solve->trial.target));
        }
    }
    const auto results = transformed(locked.sections, [](const auto& each) { return &each; });
    locked.report = report_alignment(targets, results, how.mode, silent);
    locked.alone = transformed(locked.alone_sections, versions_in);
    locked.aligned = transformed(locked.sections, versions_in);
    return locked;
}

std::string describe(const Site& site) {
    std::string text;
    for (const Machine& machine : site.machines) {
        text +=
            fmt::format("\n{} asks for {}", machine.name, join(texts_for(machine.requests), "; "));
        for (const auto& [release, needs] : machine.releases) {
            text += fmt::format("\n  p{} {}: {}", release.first, release.second,
                                join(texts_for(needs), "; "));
        }
    }
    return text;
}

/// Calls `check` for sites on which every machine has a solution by itself.
void for_each_site(unsigned count, unsigned percent_unlike,
                   const std::function<void(Site, const Locked&, std::mt19937&)>& check) {
    for (unsigned seed = 0; count > 0; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const Site site = random_site(random, percent_unlike);
        if (const auto locked = lock_site(site)) {
            INFO(describe(site));
            CAPTURE(locked->alone);
            check(site, *locked, random);
            --count;
        }
    }
}

} // namespace

TEST_CASE("targets get a common set whenever brute force finds one", "[alignment]") {
    int mended = 0;
    int hopeless = 0;
    for_each_site(graph_count, 18, [&](Site site, const Locked& locked, std::mt19937&) {
        for (std::size_t i = 0; i < site.machines.size(); ++i) {
            REQUIRE(closure(site.machines[i], locked.aligned[i]) == locked.aligned[i]);
            REQUIRE(is_recent(site, locked.aligned[i], locked.alone[i]));
        }
        const std::set<std::string> differing = differing_names(locked.aligned);
        REQUIRE(differing.empty() == !common_sets(site, locked.alone).empty());
        if (differing_names(locked.alone).empty()) {
            REQUIRE(locked.aligned == locked.alone);
        }
        const auto named = transformed(locked.report.differences, &VersionDifference::name);
        REQUIRE(std::set(named.begin(), named.end()) == differing);
        mended += differing.empty() && locked.aligned != locked.alone ? 1 : 0;
        hopeless += differing.empty() ? 0 : 1;

        std::ranges::reverse(site.machines);
        auto again = lock_site(site, {.reads_ahead = false}).value_or(Locked()).aligned;
        std::ranges::reverse(again);
        REQUIRE(again == locked.aligned);
    });
    CAPTURE(mended, hopeless);
    CHECK((mended > 100 && hopeless > 100));
}

TEST_CASE("a new target moves no other, and joins them where it can", "[alignment]") {
    int joined = 0;
    for_each_site(graph_count, 18, [&](const Site& site, const Locked&, std::mt19937& random) {
        Site earlier = site;
        earlier.machines.pop_back();
        const Locked before = lock_site(earlier).value_or(Locked());
        // The others are either kept, or solved again because the manifest has changed.
        const std::size_t kept = random() % 2 == 0 ? before.sections.size() : 0;
        const Locked after = lock_site(site, {&before.sections, kept}).value_or(Locked());
        REQUIRE(std::equal(before.aligned.begin(), before.aligned.end(), after.aligned.begin()));

        const auto sets = common_sets(site, after.alone);
        if (std::ranges::any_of(sets, [&](const auto& set) {
                return std::equal(before.aligned.begin(), before.aligned.end(), set.begin());
            })) {
            REQUIRE(differing_names(after.aligned).empty());
            joined += after.aligned.back() != after.alone.back() ? 1 : 0;
        }
    });
    CHECK(joined > 30);
}

TEST_CASE("one target's own requests move no other", "[alignment]") {
    int restricted = 0;
    for_each_site(200, 0, [&](Site site, const Locked& plain, std::mt19937& random) {
        const int project = static_cast<int>(random() % project_count);
        const auto allowed = (1U + static_cast<unsigned>(random() % 7)) << 1U;
        site.machines.back().requests.try_emplace(project, allowed).first->second &= allowed;
        if (const auto locked = lock_site(site)) {
            CAPTURE(project, allowed, locked->alone, locked->aligned);
            REQUIRE(std::equal(plain.aligned.begin(), plain.aligned.end() - 1,
                               locked->aligned.begin()));
            restricted += differing_names(locked->aligned).empty() ? 0 : 1;
        }
    });
    CHECK(restricted > 20);
}

TEST_CASE("converging removes the differences, nearly always with the fewest moves",
          "[alignment]") {
    int converged = 0;
    int wasteful = 0;
    for_each_site(200, 18, [&](const Site& site, const Locked& first, std::mt19937&) {
        const Locked locked =
            lock_site(site, {&first.alone_sections, 0, AlignMode::converge}).value_or(Locked());
        const auto sets = common_sets(site, first.alone);
        REQUIRE(differing_names(locked.aligned).empty() == !sets.empty());
        if (!sets.empty() && locked.aligned != first.alone) {
            const auto moves = [&](const auto& set) { return moves_between(first.alone, set); };
            ++converged;
            wasteful += moves(locked.aligned) > std::ranges::min(transformed(sets, moves)) ? 1 : 0;
        }
    });
    CAPTURE(converged, wasteful);
    CHECK((converged > 50 && wasteful * 10 <= converged));
}
