#include "project/inspect/comparing.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "compare/diff/compared_groups.hpp"
#include "compare/variance/experiments.hpp"
#include "packages/pypi/name.hpp"
#include "project/inspect/diff_operands.hpp"
#include "project/project.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

using diff::Snapshot;

/// A lock's target of the other side's name, else the only one on that side's platform.
std::string namesake(const DiffInput& lock, const DiffInput& other) {
    if (other.sides.empty()) {
        return "";
    }
    const TargetSpec& spec = other.sides[0].target.spec;
    std::vector<std::string> alike;
    for (const Snapshot& side : lock.sides) {
        if (other.portable && side.target.spec.facts.platform == spec.facts.platform) {
            alike.push_back(side.target.spec.name);
        }
    }
    return lock.find(spec.name) == nullptr && alike.size() == 1 ? alike[0] : spec.name;
}

/// Against one set of packages, a whole lock stands for its namesake, or the target for this
/// machine.
void narrow(DiffInput& lock, const DiffInput& other, const Session& session) {
    if (lock.portable) {
        return;
    }
    if (lock.sides.empty()) {
        const auto origin = other.portable ? Snapshot::Origin::foreign : Snapshot::Origin::freeze;
        lock.sides.push_back({.label = lock.label, .origin = origin, .knows_platform = false});
    } else if (lock.sides.size() > 1) {
        const std::string name = namesake(lock, other);
        lock.pick(session.target().empty() && lock.find(name) != nullptr ? name : session.target(),
                  session.variables);
        lock.sides[0].label += ":" + lock.sides[0].target.spec.name;
    }
}

/// A target that only one lock has: all its packages are there for that one reason.
diff::Comparison lone_target(const Snapshot& side, const std::string& other_label, bool is_new) {
    Snapshot nothing{.label = other_label, .target = {.spec = side.target.spec}};
    diff::Comparison comparison =
        is_new ? diff::compare(std::move(nothing), side) : diff::compare(side, std::move(nothing));
    const diff::Cause cause{diff::Factor::request, fmt::format("`{}` does not exist", other_label)};
    for (diff::Change& change : comparison.changes) {
        change.causes = {cause};
        change.follows.reset();
        change.is_settled = true;
    }
    return comparison;
}

std::vector<diff::Comparison> compare_locks(DiffInput& before, DiffInput& after,
                                            const Session& session) {
    std::set<std::string> names;
    for (DiffInput* lock : {&before, &after}) {
        for (Snapshot& side : lock->sides) {
            names.insert(side.target.spec.name);
            if (before.sides.size() != 1 || after.sides.size() != 1) {
                side.label += ":" + side.target.spec.name;
            }
        }
    }
    if (!session.target().empty() && names.count(session.target()) == 0) {
        throw Error(ErrorCode::usage,
                    fmt::format("neither lock has a target `{}`", session.target()), {},
                    "they have " + list_in_words({names.begin(), names.end()}));
    }
    if (before.sides.size() == 1 && after.sides.size() == 1) {
        return {diff::compare(before.sides[0], after.sides[0])};
    }
    std::vector<diff::Comparison> comparisons;
    for (const std::string& name : session.target().empty() ? names : std::set{session.target()}) {
        const Snapshot* old_side = before.find(name);
        const Snapshot* new_side = after.find(name);
        if (old_side != nullptr && new_side != nullptr) {
            comparisons.push_back(diff::compare(*old_side, *new_side));
        } else if (old_side != nullptr) {
            comparisons.push_back(lone_target(*old_side, after.label + ":" + name, false));
        } else if (new_side != nullptr) {
            comparisons.push_back(lone_target(*new_side, before.label + ":" + name, true));
        }
    }
    return comparisons;
}

/// The groups of a side that the options name.
std::vector<std::string> named_groups_of(const Snapshot& side, const interop::ImportScope& parts) {
    if (parts.all_groups && parts.all_extras) {
        return transformed(side.target.spec.groups, [](const auto& group) { return group.first; });
    }
    std::vector<std::string> names = transformed(parts.groups, pypi::normalize_name);
    append_all(names, transformed(parts.extras, pypi::normalize_name));
    return names;
}

std::pair<DiffOperand, DiffOperand> operands(const std::vector<std::string>& words) {
    // git gives a driver the path, then file, hash and mode of each side, then two more for a
    // rename.
    if (words.size() >= 7 && words.size() <= 9) {
        return {{words[1], "a/" + words[0]}, {words[4], "b/" + words[words.size() == 9 ? 7 : 0]}};
    }
    if (words.size() > 2) {
        throw Error(ErrorCode::usage, "`lockstep diff` compares two things", {},
                    "see `lockstep diff --help`");
    }
    return {{words.empty() ? "git:HEAD" : words[0]}, {words.size() < 2 ? "" : words[1]}};
}

} // namespace

std::vector<diff::Comparison> compare_sides(const DiffOptions& options, const Session& session) {
    const auto [old_side, new_side] = operands(options.sides);
    DiffInput before = read_operand(old_side, new_side, session);
    DiffInput after = read_operand(new_side, old_side, session);
    read_portable_files(before, after, options.parts, session, true);
    std::vector<diff::Comparison> comparisons;
    if (before.is_whole_lock && after.is_whole_lock) {
        comparisons = compare_locks(before, after, session);
    } else {
        narrow(before, after, session);
        narrow(after, before, session);
        read_portable_files(before, after, options.parts, session, false);
        for (const auto& [side, other] : {std::pair(&before, &after), {&after, &before}}) {
            diff::keep_groups_of_other(side->sides[0], other->sides[0],
                                       named_groups_of(side->sides[0], options.parts));
        }
        comparisons.push_back(diff::compare(before.sides[0], after.sides[0]));
    }

    const fs::path directory = session.project_or_here().directory();
    for (diff::Comparison& comparison : comparisons) {
        variance::find_causes_by_experiment(comparison, [&](const TargetSpec& spec) -> Sources& {
            return session.sources(spec, directory);
        });
    }
    return comparisons;
}

} // namespace lockstep
