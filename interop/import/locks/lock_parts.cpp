#include "interop/import/locks/lock_parts.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "interop/import/locks/selection.hpp"
#include "interop/import/locks/target_settings.hpp"
#include "interop/import/specs/optional_lists.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <set>

namespace lockstep::interop::locks {
namespace {

using EntrySet = std::set<const LockEntry*>;

/// Whether `one` rules out `other`, which was not solved with it.
bool rules_out(const LockEntry& one, const LockEntry& other) {
    if (one.name == other.name) {
        return true;
    }
    return other.kind == LockEntry::Kind::conda &&
           std::ranges::any_of(one.conda.constrains, [&](const LockedMatchSpec& limit) {
               return limit.str().starts_with(other.name) &&
                      name_in_spec(limit.str(), true) == other.name &&
                      !conda::MatchSpec::parse(limit.str())
                           .matches({.name = other.name,
                                     .version = conda::Version::parse(other.version),
                                     .build = other.conda.build});
           });
}

bool go_together(const EntrySet& held, const EntrySet& more) try {
    std::vector<const LockEntry*> only_held;
    std::vector<const LockEntry*> only_more;
    std::ranges::set_difference(held, more, std::back_inserter(only_held));
    std::ranges::set_difference(more, held, std::back_inserter(only_more));
    return std::ranges::none_of(only_more, [&](const LockEntry* one) {
        return std::ranges::any_of(only_held, [one](const LockEntry* other) {
            return rules_out(*one, *other) || rules_out(*other, *one);
        });
    });
} catch (const Error&) {
    return false; // a limit that cannot be read may not be met
}

/// The packages of an environment, for each target of the scope.
std::vector<EntrySet> entries_of_environment(const ForeignLock& lock, const ImportScope& scope,
                                             const std::string& environment) {
    return transformed(scope.targets, [&](const TargetSpec& target) {
        const PlatformSolve* solve = solve_for(lock, target, environment);
        EntrySet entries;
        for (const std::size_t place : solve ? solve->entries : std::vector<std::size_t>()) {
            entries.insert(&lock.entries[place]);
        }
        return entries;
    });
}

} // namespace

std::vector<OptionalPart> extras_and_groups(const ForeignLock& lock, const ImportScope& scope) {
    const std::set<Part> chosen = chosen_parts(lock, scope);
    // The members of a workspace may each have a part of one name, and an option takes them all.
    std::map<std::pair<bool, std::string>, OptionalPart> parts;
    for (const Part& part : lock.parts) {
        OptionalPart& joined = parts[{part.is_group, part.name}];
        joined.name = part.name;
        joined.kind = part.is_group ? OptionalPart::Kind::group : OptionalPart::Kind::extra;
        joined.place = {lock.file};
        joined.use = chosen.contains(part) ? OptionalPart::Use::chosen : joined.use;
        joined.solved = OptionalPart::Solved::together;
        if (std::ranges::any_of(lock.conflicts, [&](auto& set) { return contains(set, part); })) {
            joined.obstacle = uv_conflict_words;
        }
    }
    return transformed(parts, [](const auto& entry) { return entry.second; });
}

std::vector<OptionalPart> other_environments(const ForeignLock& lock, const ImportScope& scope) {
    const std::string own = environment_of(lock, scope);
    const auto named = transformed(scope.groups, pypi::normalize_name);
    std::vector<std::string> names = lock.environments;
    std::erase(names, own);
    std::ranges::stable_partition(names, [&](const std::string& name) {
        return contains(named, pypi::normalize_name(name));
    });
    std::vector<EntrySet> held = entries_of_environment(lock, scope, own);
    std::vector<OptionalPart> parts;
    for (const std::string& name : names) {
        const std::vector<EntrySet> more = entries_of_environment(lock, scope, name);
        OptionalPart part{.name = pypi::normalize_name(name),
                          .kind = OptionalPart::Kind::environment,
                          .place = {lock.file},
                          .solved = OptionalPart::Solved::together};
        const bool fits = std::ranges::equal(held, more, go_together);
        for (std::size_t i = 0; fits && i < held.size(); ++i) {
            held[i].insert(more[i].begin(), more[i].end());
        }
        if (contains(named, part.name) && !fits) {
            throw Error(ErrorCode::usage,
                        "the environment `" + name + "` cannot be a group beside `" + own + "`",
                        {"`" + lock.file + "` has other versions or builds for it"},
                        "`--environment " + name + "` imports it alone");
        }
        part.obstacle = fits ? "" : "the lock has other versions or builds there";
        if (contains(named, part.name) || (fits && scope.all_groups && !scope.skips(part.name))) {
            part.use = OptionalPart::Use::chosen;
        }
        parts.push_back(std::move(part));
    }
    return parts;
}

} // namespace lockstep::interop::locks
