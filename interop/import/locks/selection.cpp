#include "interop/import/locks/selection.hpp"

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/locks/poetry_walk.hpp"
#include "interop/import/locks/uv_walk.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <limits>
#include <tuple>

namespace lockstep::interop::locks {
namespace {

/// A setting that names a series gets its newest release, which this stands for.
constexpr int newest_patch = 99;

std::string quoted_list(const std::vector<std::string>& names) {
    std::vector<std::string> distinct;
    for (const std::string& name : names) {
        add_once(distinct, name);
    }
    return list_in_words(each_in_backticks(distinct));
}

pypi::Version release_of_setting(std::string_view setting) {
    setting.remove_suffix(setting.ends_with('t') ? 1 : 0);
    const auto version = pypi::Version::parse(setting);
    return version.release_size() > 2
               ? version
               : pypi::Version::parse(fmt::format("{}.{}", setting, newest_patch));
}

bool is_excluded(const ForeignLock& lock, const Part& part, const std::set<Part>& chosen) {
    return std::ranges::any_of(lock.conflicts, [&](const auto& set) {
        return contains(set, part) && std::ranges::find_first_of(set, chosen) != set.end();
    });
}

/// The environment of pixi's that a group's name means, or null.
const std::string* environment_called(const ForeignLock& lock, const std::string& name) {
    return first_where(lock.environments, [&name](const std::string& environment) {
        return pypi::normalize_name(environment) == pypi::normalize_name(name);
    });
}

void reject_conflicts(const ForeignLock& lock, const std::set<Part>& chosen) {
    for (std::vector<Part> set : lock.conflicts) {
        std::erase_if(set, [&](const Part& part) { return !chosen.contains(part); });
        if (set.size() > 1) {
            throw Error(
                ErrorCode::usage,
                fmt::format("in `{}`, {} exclude each other", lock.file, parts_in_words(set)), {},
                "choose one of them");
        }
    }
}

void select_pylock(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
                   const std::set<Part>& parts, Selection& selection) {
    std::set<std::string> extras;
    std::set<std::string> groups;
    for (const Part& part : parts) {
        (part.is_group ? groups : extras).insert(part.name);
    }
    for (const LockEntry& entry : lock.entries) {
        if (entry.marker.holds_in_lock(environment, extras, groups)) {
            selection.packages.push_back({.entry = &entry, .requirements = entry.requirements});
        }
    }
}

/// The wheel with the best tag and then the highest build tag, else the sdist.
const PackageFile* best_file(const LockEntry& entry, const pypi::TagPriority& tags) {
    const PackageFile* best = nullptr;
    std::optional<std::size_t> best_rank;
    std::optional<pypi::WheelName::BuildTag> best_build;
    for (const PackageFile& file : entry.files) {
        const auto wheel = pypi::WheelName::try_parse(file.name);
        const auto rank = wheel ? tags.rank(wheel->tag_sets) : std::nullopt;
        if (wheel && rank &&
            (!best_rank || rank < best_rank || (rank == best_rank && wheel->build > best_build))) {
            best = &file;
            best_rank = rank;
            best_build = wheel->build;
        } else if (!wheel && best == nullptr) {
            best = &file;
        }
    }
    return best;
}

void select_universal(const ForeignLock& lock, const TargetFacts& facts,
                      const std::set<Part>& parts, Selection& selection) {
    const auto environment = marker_environment(facts, release_of_setting(selection.python));
    const auto holds = [&](const std::string& marker) {
        return pypi::Marker::parse(marker).holds_in_lock(environment);
    };
    if (!lock.supported.empty() && std::ranges::none_of(lock.supported, holds)) {
        selection.refusal =
            fmt::format("it is not for {} with Python {}, only for {}", to_string(facts.platform),
                        selection.python, quoted_list(lock.supported));
        return;
    }
    if (lock.format == Format::uv) {
        walk_uv(lock, environment, parts, selection);
    } else if (lock.format == Format::poetry) {
        select_poetry(lock, environment, parts, selection);
    } else {
        select_pylock(lock, environment, parts, selection);
    }
    const pypi::TagPriority tags(accepted_tags(
        facts, {Level::parse(environment.python_version), selection.python.ends_with('t')}));
    for (Chosen& package : selection.packages) {
        package.file = best_file(*package.entry, tags);
    }
}

std::string python_of_build(const LockEntry& python) {
    const auto numbers = split(python.version, '.');
    const std::string_view minor = numbers.size() > 1 ? numbers[1] : "0";
    return fmt::format(
        "{}.{}{}", numbers[0], minor.substr(0, minor.find_first_not_of("0123456789")),
        python.conda.build.find("_cp3") != std::string::npos && python.conda.build.ends_with('t')
            ? "t"
            : "");
}

void select_solved(const ForeignLock& lock, const TargetSpec& target, const ImportScope& scope,
                   const std::set<Part>& parts, Selection& selection) {
    const std::string environment = environment_of(lock, scope);
    selection.solve = solve_for(lock, target, environment);
    if (selection.solve == nullptr) {
        std::vector<std::string> subdirs;
        for (const PlatformSolve& solve : lock.solves) {
            if (solve.environment == environment) {
                subdirs.push_back(solve.subdir);
            }
        }
        if (!subdirs.empty()) {
            selection.refusal = fmt::format("it has no packages for {}, only for {}",
                                            to_string(target.facts.platform), quoted_list(subdirs));
        }
        return;
    }
    std::vector<std::size_t> places = selection.solve->entries;
    for (const std::string& group : scope.groups) {
        const std::string* other = environment_called(lock, group);
        if (const PlatformSolve* solve = other ? solve_for(lock, target, *other) : nullptr) {
            append_all(places, solve->entries);
        }
    }
    // conda-lock repeats a package for each of its categories.
    std::set<std::string> seen;
    for (const std::size_t place : places) {
        const LockEntry& entry = lock.entries[place];
        const PackageFile* file = entry.files.empty() ? nullptr : entry.files.data();
        if ((entry.category.empty() || parts.contains({"", entry.category, true})) &&
            seen.insert(entry.name + " " + (file != nullptr ? file->url : entry.location)).second) {
            selection.packages.push_back({&entry, file, {}, entry.requirements});
            if (entry.kind == LockEntry::Kind::conda && entry.name == "python") {
                selection.python = python_of_build(entry);
            }
        }
    }
}

void reject_repeats(const ForeignLock& lock, const Selection& selection) {
    std::map<std::pair<bool, std::string>, unsigned> lines;
    for (const Chosen& package : selection.packages) {
        const LockEntry& entry = *package.entry;
        const auto [first, is_new] =
            lines.emplace(std::pair(entry.is_conda(), entry.name), entry.line);
        if (!is_new && !entry.is_recipe) {
            throw input_error({lock.file, entry.line},
                              "`" + entry.name + "` is locked twice for one environment",
                              {fmt::format("the other is at line {}", first->second)});
        }
    }
}

/// The `python` settings within `range` that the locks allow, in the order of preference.
std::vector<std::string> python_candidates(const std::vector<const ForeignLock*>& locks,
                                           const std::string& range) {
    std::vector<pypi::SpecifierSet> ranges{pypi::SpecifierSet::parse(range)};
    for (const ForeignLock* lock : locks) {
        ranges.push_back(lock->requires_python);
    }
    std::vector<std::string> found;
    for (const int minor : {12, 13, 11, 14, 10, 9, 8, 15, 16, 17, 18, 19, 7, 6}) {
        for (int patch = newest_patch; patch >= 0; --patch) {
            const auto version = pypi::Version::parse(fmt::format("3.{}.{}", minor, patch));
            if (std::ranges::all_of(ranges,
                                    [&](const auto& one) { return one.contains(version); })) {
                found.push_back(patch == newest_patch ? fmt::format("3.{}", minor) : version.str());
                break;
            }
        }
    }
    return found;
}

/// How many packages have wheels, but none for this Python. A refusal outweighs them all.
std::size_t wheels_missed(const ForeignLock& lock, const TargetFacts& facts,
                          const std::string& python, const ImportScope& scope) {
    Selection trial{.python = python};
    select_universal(lock, facts, chosen_parts(lock, scope), trial);
    std::size_t missed = trial.refusal.empty() ? 0 : lock.entries.size() + 1;
    for (const Chosen& package : trial.packages) {
        const auto& files = package.entry->files;
        const bool has_wheels = !files.empty() && files[0].name.ends_with(".whl");
        missed += has_wheels && (package.lacks_file() || !package.file->name.ends_with(".whl"));
    }
    return missed;
}

} // namespace

std::set<Part> chosen_parts(const ForeignLock& lock, const ImportScope& scope) {
    std::set<Part> chosen;
    // conda-lock calls its categories extras, and lockstep takes either word.
    const auto is_of_kind = [&](const Part& part, bool is_group) {
        return part.is_group == is_group || lock.format == Format::conda_lock;
    };
    for (const bool is_group : {false, true}) {
        for (const std::string& name : is_group ? scope.groups : scope.extras) {
            bool is_known = is_group && environment_called(lock, name) != nullptr;
            for (const Part& part : lock.parts) {
                if (is_of_kind(part, is_group) && part.name == pypi::normalize_name(name)) {
                    chosen.insert(part);
                    is_known = true;
                }
            }
            if (!is_known) {
                throw Error(ErrorCode::usage,
                            fmt::format("`{}` has no {} `{}`", lock.file,
                                        is_group ? "group" : "extra", name),
                            {}, lock.parts.empty() ? "" : "it has " + parts_in_words(lock.parts));
            }
        }
    }
    for (const Part& part : lock.parts) {
        const bool is_default = scope.with_default_groups && !is_excluded(lock, part, chosen) &&
                                contains(lock.default_groups, part.name);
        if ((scope.all_extras && is_of_kind(part, false)) ||
            (part.is_group && (contains(lock.main_groups, part.name) ||
                               ((scope.all_groups || is_default) && !scope.skips(part.name))))) {
            chosen.insert(part);
        }
    }
    return chosen;
}

const PlatformSolve* solve_for(const ForeignLock& lock, const TargetSpec& target,
                               const std::string& environment) {
    const PlatformSolve* best = nullptr;
    const auto rank = [&](const PlatformSolve& solve) {
        const auto& cuda = target.facts.cuda;
        const bool runs = solve.cuda && cuda && solve.cuda->major <= cuda->major;
        return std::tuple(solve.cuda.has_value() == cuda.has_value(), solve.name == target.name,
                          runs ? solve.cuda : std::nullopt);
    };
    for (const PlatformSolve& solve : lock.solves) {
        if (solve.environment == environment &&
            (solve.subdir == to_string(target.facts.platform) || solve.subdir == "noarch") &&
            (best == nullptr || rank(solve) > rank(*best))) {
            best = &solve;
        }
    }
    return best;
}

std::string python_for(const std::vector<const ForeignLock*>& locks, const TargetSpec& target,
                       const ImportScope& scope) {
    const bool is_range = target.python.empty() || !is_digit(target.python[0]);
    if (!is_range && std::ranges::all_of(locks, [&](const ForeignLock* lock) {
            return lock->requires_python.contains(release_of_setting(target.python));
        })) {
        return target.python;
    }
    auto candidates = python_candidates(locks, is_range ? target.python : "");
    if (candidates.empty()) {
        candidates = python_candidates(locks, "");
    }
    std::string best;
    std::size_t fewest = std::numeric_limits<std::size_t>::max();
    for (std::size_t i = 0; i < candidates.size() && fewest > 0; ++i) {
        std::size_t missed = 0;
        for (const ForeignLock* lock : locks) {
            missed += wheels_missed(*lock, target.facts, candidates[i], scope);
        }
        if (missed < fewest) {
            best = candidates[i];
            fewest = missed;
        }
    }
    return best;
}

Selection select(const ForeignLock& lock, const TargetSpec& target, const ImportScope& scope) {
    environment_of(lock, scope);
    const std::set<Part> parts = chosen_parts(lock, scope);
    reject_conflicts(lock, parts);
    Selection selection;
    for (const Part& part : std::set(lock.parts.begin(), lock.parts.end())) {
        if (!parts.contains(part)) {
            selection.other_parts.push_back(part);
        }
    }
    if (!lock.is_universal()) {
        select_solved(lock, target, scope, parts, selection);
    } else if (selection.python = python_for({&lock}, target, scope); selection.python.empty()) {
        selection.refusal = "no Python meets its `" + lock.requires_python.str() + "`";
    } else {
        select_universal(lock, target.facts, parts, selection);
    }
    reject_repeats(lock, selection);
    return selection;
}

std::string environment_of(const ForeignLock& lock, const ImportScope& scope) {
    const auto& names = lock.environments;
    const std::string wanted = scope.environment.empty() ? "default" : scope.environment;
    for (const std::string& name : names) {
        if (to_lower(name) == to_lower(wanted)) {
            return name;
        }
    }
    if (scope.environment.empty() && (names.size() <= 1 || lock.solves.empty())) {
        return names.empty() ? "" : names[0];
    }
    throw Error(ErrorCode::usage, fmt::format("`{}` has no environment `{}`", lock.file, wanted),
                {},
                names.empty() ? "only a pixi.lock has environments"
                              : "choose with `--environment` among " + quoted_list(names));
}

std::vector<Platform> platforms_of(const ForeignLock& lock, const std::string& environment) {
    std::vector<Platform> platforms;
    for (const Platform platform :
         {Platform::linux_64, Platform::linux_aarch64, Platform::linux_ppc64le, Platform::osx_64,
          Platform::osx_arm64, Platform::win_64}) {
        if (std::ranges::any_of(lock.solves, [&](const PlatformSolve& solve) {
                return solve.subdir == to_string(platform) &&
                       (environment.empty() || solve.environment == environment);
            })) {
            platforms.push_back(platform);
        }
    }
    return platforms;
}

std::string parts_in_words(const std::vector<Part>& parts) {
    constexpr std::size_t most_named = 6;
    std::vector<std::string> phrases;
    for (const bool is_group : {false, true}) {
        std::set<std::string> names;
        for (const Part& part : parts) {
            if (part.is_group == is_group) {
                names.insert(part.name);
            }
        }
        const std::string noun = is_group ? "group" : "extra";
        if (names.size() > most_named) {
            phrases.push_back(count_of(names.size(), noun) + " such as `" + *names.begin() + "`");
        } else if (!names.empty()) {
            phrases.push_back(fmt::format("the {}{} {}", noun, names.size() > 1 ? "s" : "",
                                          quoted_list({names.begin(), names.end()})));
        }
    }
    return join(phrases, " and ");
}

} // namespace lockstep::interop::locks
