// Plants one or two causes in random sources, and checks the causes that come back against solves
// of the true worlds, which the code under test never sees. LOCKSTEP_DIFF_CASES asks for a longer
// run.
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "compare/variance/experiments.hpp"
#include "resolver/torch/resolve_target.hpp"
#include "tests/support/memory_sources.hpp"

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <random>

namespace lockstep {
namespace {

using diff::Factor;

constexpr unsigned projects = 6;
constexpr std::int64_t day = 86'400;
constexpr Timestamp early{55 * day};
constexpr Timestamp late{85 * day};
constexpr Timestamp present{200 * day};

/// Draws the same numbers with every standard library.
struct Dice {
    std::mt19937 engine;
    unsigned below(unsigned limit) { return static_cast<unsigned>(engine() % limit); }
    bool one_in(unsigned limit) { return below(limit) == 0; }
};

struct Upload {
    std::string index;
    std::string release; ///< `name-version`
    pypi::IndexFile file;
    std::vector<std::string> requirements;
};

std::vector<std::string> random_requirements(Dice& dice, unsigned project) {
    const std::array bounds{"", "", "", ">=2", "<3", "<2", "!=3", "[more]"};
    const std::array markers{"",
                             "",
                             "",
                             "",
                             "; platform_machine == 'x86_64'",
                             "; python_version < '3.12'",
                             "; extra == 'more'"};
    std::vector<std::string> requirements;
    for (unsigned other = 0; other < projects; ++other) {
        if (other != project && dice.one_in(other > project ? 3 : 25)) {
            const char* bound = bounds.at(dice.below(bounds.size()));
            requirements.push_back(
                fmt::format("p{}{}{}", other, bound, markers.at(dice.below(markers.size()))));
        }
    }
    return requirements;
}

std::vector<std::string> random_tags(Dice& dice, bool is_first) {
    if (is_first || dice.one_in(2)) {
        return {"py3-none-any"};
    }
    const unsigned glibcs = 1 + dice.below(3);
    std::vector<std::string> tags;
    for (const char* python : {"cp311", "cp312"}) {
        for (const char* machine : {"x86_64", "aarch64"}) {
            for (const unsigned bit :
                 dice.one_in(6) ? std::vector<unsigned>{} : std::vector{1U, 2U}) {
                if ((glibcs & bit) != 0) {
                    tags.push_back(fmt::format("{0}-{0}-manylinux_2_{1}_{2}", python,
                                               bit == 1 ? 17 : 28, machine));
                }
            }
        }
    }
    return tags;
}

void add_release(std::vector<Upload>& uploads, Dice& dice, const std::string& index,
                 unsigned project, unsigned version) {
    const std::string release = fmt::format("p{}-{}", project, version);
    const auto requirements = random_requirements(dice, project);
    const std::string python = version > 1 && dice.one_in(6) ? ">=3.12" : "";
    std::int64_t seconds = (20 * (version - 1) + dice.below(35)) * day;
    const bool is_rebuilt = dice.one_in(6);
    for (const std::string& tag : random_tags(dice, version == 1)) {
        for (const std::int64_t rebuild : is_rebuilt ? std::vector{0, 1} : std::vector{0}) {
            const std::string name =
                fmt::format("{}-{}{}.whl", release, rebuild == 1 ? "3-" : "", tag);
            uploads.push_back({index,
                               release,
                               {.filename = name,
                                .sha256 = Sha256::of(name),
                                .size = 1,
                                .upload_time = Timestamp{++seconds + rebuild * 25 * day},
                                .requires_python = python},
                               requirements});
        }
    }
}

std::vector<Upload> random_uploads(Dice& dice) {
    std::vector<Upload> uploads;
    for (unsigned project = 0; project < projects; ++project) {
        for (unsigned version = 1, last = 2 + dice.below(4); version <= last; ++version) {
            add_release(uploads, dice, "pypi", project, version);
        }
        if (dice.one_in(3)) {
            add_release(uploads, dice, "lab", project, 1 + dice.below(3));
        }
    }
    return uploads;
}

/// Two indexes and a channel at one moment.
class SourcesAt : public Sources {
public:
    SourcesAt(const std::vector<Upload>& uploads, Timestamp time, const std::string& yanked) {
        for (const Upload& upload : uploads) {
            if (pypi::IndexFile file = upload.file; file.upload_time <= time) {
                file.yanked =
                    upload.release == yanked ? std::optional<std::string>("broken") : std::nullopt;
                indexes_[upload.index].add_file(std::move(file), upload.requirements);
            }
        }
        channel_.add_conda("python", "3.11.0", {});
        channel_.add_conda("python", "3.12.0", {});
        channel_.add_conda("runtime", "1", {});
        channel_.add_conda("solver", "1", {});
        channel_.add_conda("solver", "2", {"__cuda >=12.4", "runtime"});
        channel_.add_conda("solver", "3", {"__cuda >=12.4", "__cuda_arch >=8"});
    }

    WheelIndex& index(const std::string& source) override { return indexes_[source].index(source); }
    CondaChannel& channel(const std::string& source) override { return channel_.channel(source); }
    WheelIndex& direct(const std::string& url) override { return channel_.direct(url); }
    std::string source_of(const std::string& url) override { return channel_.source_of(url); }

private:
    std::map<std::string, testing::MemorySources> indexes_;
    testing::MemorySources channel_;
};

struct World {
    TargetSpec spec;
    Timestamp time = early;
    std::string yanked;
};

World random_world(Dice& dice) {
    TargetSpec spec{.name = "cpu"};
    spec.facts.platform = dice.one_in(2) ? Platform::linux_64 : Platform::linux_aarch64;
    spec.facts.glibc = Level{2, dice.one_in(2) ? 17U : 28U};
    spec.facts.cuda = Level{12, dice.one_in(3) ? 0U : 8U};
    spec.facts.gpu = {Level{dice.one_in(2) ? 7U : 8U, 0}};
    spec.python = dice.one_in(2) ? "3.11" : "3.12";
    spec.sources.indexes =
        dice.one_in(4) ? std::vector<std::string>{"lab", "pypi"} : std::vector<std::string>{"pypi"};
    spec.requests.conda = {conda::MatchSpec::parse("solver")};
    spec.requests.pypi = {pypi::Requirement::parse("p0"),
                          pypi::Requirement::parse(fmt::format("p{}", 1 + dice.below(3)))};
    return {spec};
}

/// One planted cause, which turns the old world into the new.
struct Plant {
    Factor factor;
    unsigned variant;
    std::string release; ///< the one to yank

    void apply(World& world) const {
        TargetFacts& facts = world.spec.facts;
        const std::array requests{"p4", "p5>=2", "p0<2", "p1[more]", "p2<3", "p0[more]"};
        if (factor == Factor::request) {
            world.spec.requests.pypi.push_back(pypi::Requirement::parse(requests.at(variant)));
        } else if (factor == Factor::python) {
            world.spec.python = world.spec.python == "3.11" ? "3.12" : "3.11";
        } else if (factor == Factor::platform) {
            facts.platform =
                facts.platform == Platform::linux_64 ? Platform::linux_aarch64 : Platform::linux_64;
        } else if (factor == Factor::glibc) {
            facts.glibc = Level{2, 17 + 28 - facts.glibc.value().minor};
        } else if (factor == Factor::cuda) {
            facts.cuda = Level{12, 8 - facts.cuda.value().minor};
        } else if (factor == Factor::gpu) {
            facts.gpu = {Level{15 - facts.gpu[0].major, 0}};
        } else if (factor == Factor::source) {
            world.spec.sources.indexes = world.spec.sources.indexes.size() == 1
                                             ? std::vector<std::string>{"lab", "pypi"}
                                             : std::vector<std::string>{"pypi"};
        } else if (factor == Factor::yanked) {
            world.yanked = release;
        } else if (variant == 0) {
            world.spec.policy.exclude_newer = Timestamp{35 * day};
        } else {
            world.time = late;
        }
    }
};

std::optional<LockedTarget> solve(const std::vector<Upload>& uploads, const World& world,
                                  const LockedTarget* previous = nullptr) {
    SourcesAt sources(uploads, world.time, world.yanked);
    Reporter silent;
    const Resolution resolution =
        resolve_target({.spec = world.spec, .previous = previous}, sources, silent);
    const auto* solution = std::get_if<Solution>(&resolution);
    return solution != nullptr ? std::optional(solution->target) : std::nullopt;
}

struct Case {
    std::vector<Upload> uploads;
    std::vector<Plant> plants;
    /// For each subset of the plants, as a bit mask: the old side first and the new side last.
    std::vector<std::optional<LockedTarget>> solutions;
    /// The same without kept pins, where the case keeps them.
    std::vector<std::optional<LockedTarget>> afresh;
    World last;

    explicit Case(unsigned seed) {
        Dice dice{std::mt19937(seed)};
        uploads = random_uploads(dice);
        const World first = random_world(dice);
        solutions = {solve(uploads, first)};
        if (!solutions[0]) {
            return;
        }
        afresh = solutions;
        const LockedTarget old_side = *solutions[0];
        const bool keeps_pins = seed % 3 == 0; // as `lock` does without `--upgrade`
        const auto& packages = old_side.packages;
        const LockedPackage& victim = packages[dice.below(2)];
        for (const unsigned count = 1 + dice.below(2); plants.size() < count;) {
            const auto factor =
                static_cast<Factor>(dice.below(static_cast<unsigned>(Factor::dependency)));
            if (plants.empty() || plants[0].factor != factor) {
                plants.push_back(
                    {factor, dice.below(6), fmt::format("{}-{}", victim.name, victim.version)});
            }
        }
        for (unsigned mask = 1; mask < 1U << plants.size(); ++mask) {
            last = first;
            for (std::size_t i = 0; i < plants.size(); ++i) {
                if ((mask >> i & 1U) != 0) {
                    plants[i].apply(last);
                }
            }
            solutions.push_back(solve(uploads, last, keeps_pins ? &old_side : nullptr));
            afresh.push_back(keeps_pins ? solve(uploads, last) : solutions.back());
        }
    }

    static std::string outcome(const std::optional<LockedTarget>& solution,
                               const LockedPackage& package) {
        const LockedPackage* found = solution ? diff::counterpart(*solution, package) : nullptr;
        return !solution          ? "no solution"
               : found == nullptr ? "absent"
                                  : found->source.str() + "/" + found->file()->name;
    }

    /// Whether the factor was planted, and alone or on top of the other plant alters the package.
    bool matters(Factor factor, const LockedPackage& package) const {
        for (std::size_t i = 0; i < plants.size(); ++i) {
            for (std::size_t mask = 0; plants[i].factor == factor && mask < solutions.size();
                 ++mask) {
                const std::size_t other = mask ^ (1U << i);
                if (outcome(solutions[mask], package) != outcome(solutions[other], package) ||
                    outcome(afresh[mask], package) != outcome(afresh[other], package)) {
                    return true;
                }
            }
        }
        return false;
    }
};

bool depends_on(const std::optional<LockedPackage>& parent, const std::string& name) {
    const auto names_it = [&](const auto& text) { return text.str().starts_with(name); };
    return parent &&
           (std::any_of(parent->requirements.begin(), parent->requirements.end(), names_it) ||
            std::ranges::any_of(diff::conda_of(*parent).depends, names_it));
}

/// Directly, or through the extra of a package that it requires.
bool brings(const std::optional<LockedPackage>& parent, const diff::Snapshot& side,
            const std::string& name, unsigned depth = 0) {
    const auto& packages = side.target.packages;
    return depends_on(parent, name) ||
           (depth < projects && std::any_of(
                                    packages.begin(), packages.end(),
                                    [&](const LockedPackage& between) {
                                        return depends_on(parent, between.name.str() + "[more]") &&
                                               brings(between, side, name, depth + 1);
                                    }));
}

struct Tally {
    std::size_t changes = 0;
    std::size_t explained = 0;
    std::size_t pairs = 0; ///< changes with two causes
    std::set<Factor> factors;

    void check(const Case& truth, const diff::Comparison& comparison) {
        for (const diff::Change& change : comparison.changes) {
            for (const diff::Cause& cause : change.causes) {
                CAPTURE(change.name, to_string(change.kind), to_string(cause.factor), cause.detail);
                const auto needs_it = [&](const diff::Change& parent) {
                    return brings(parent.old_package, comparison.old_side, change.name) ||
                           brings(parent.new_package, comparison.new_side, change.name);
                };
                if (change.follows) {
                    CHECK(needs_it(comparison.changes[*change.follows]));
                } else if (cause.factor == Factor::dependency) {
                    CHECK(std::any_of(comparison.changes.begin(), comparison.changes.end(),
                                      needs_it));
                } else if (cause.factor == Factor::kept) {
                    CHECK(Case::outcome(truth.solutions.back(), change.package()) !=
                          Case::outcome(truth.afresh.back(), change.package()));
                } else if (cause.factor != Factor::unknown) {
                    CHECK(truth.matters(cause.factor, change.package()));
                }
                factors.insert(cause.factor);
            }
            const diff::Change* root = &change;
            while (root->follows) {
                root = &comparison.changes[*root->follows];
            }
            ++changes;
            explained += root->causes[0].factor != Factor::unknown ? 1 : 0;
            pairs += change.causes.size() > 1 ? 1 : 0;
        }
    }
};

TEST_CASE("no cause is wrong in 500 random cases, and 95% of changes get one", "[diff]") {
    Tally offline;
    Tally online;
    const std::uint64_t wanted =
        parse_unsigned(variable(current_variables(), "LOCKSTEP_DIFF_CASES")).value_or(500);
    for (unsigned seed = 0, cases = 0; cases < wanted; ++seed) {
        const Case truth(seed);
        if (!truth.solutions.front() || !truth.solutions.back()) {
            continue;
        }
        diff::Comparison comparison =
            diff::compare({.label = "old", .target = *truth.solutions.front()},
                          {.label = "new", .target = *truth.solutions.back()});
        if (comparison.changes.empty()) {
            continue;
        }
        ++cases;
        const std::string planted = fmt::format("{} {}", to_string(truth.plants.front().factor),
                                                to_string(truth.plants.back().factor));
        CAPTURE(seed, planted);
        offline.check(truth, comparison);
        SourcesAt sources(truth.uploads, seed % 2 == 0 ? present : truth.last.time,
                          truth.last.yanked);
        variance::find_causes_by_experiment(comparison,
                                            [&](const TargetSpec&) -> Sources& { return sources; });
        online.check(truth, comparison);
    }
    CAPTURE(online.changes, online.explained, online.pairs, offline.explained);
    CHECK(online.explained * 100 >= online.changes * 95);
    CHECK(online.pairs > 0);
    std::erase_if(online.factors, [](Factor factor) { return factor > Factor::dependency; });
    CHECK(online.factors.size() == static_cast<std::size_t>(Factor::dependency) + 1);
}

} // namespace
} // namespace lockstep
