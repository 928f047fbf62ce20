#include "compare/diff/held_versions.hpp"

#include "compare/diff/circumstances.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::diff {
namespace {

bool are_aligned(const LockedTarget& one, const LockedTarget& other) {
    return one.spec.policy.align && other.spec.policy.align &&
           (one.spec.python == other.spec.python ||
            (one.python && other.python && one.python->number(0) == other.python->number(0) &&
             one.python->number(1) == other.python->number(1)));
}

bool has_release(const LockedTarget& target, const LockedPackage& package) {
    const LockedPackage* own = counterpart(target, package);
    return own != nullptr && std::is_eq(compare_releases(own->version, package.version));
}

std::vector<const LockedTarget*> aligned_at(const Snapshot& side, const LockedPackage& package) {
    std::vector<const LockedTarget*> found;
    for (const LockedTarget& other : side.lock_targets()) {
        if (other.spec.name != side.target.spec.name && are_aligned(other, side.target) &&
            has_release(other, package)) {
            found.push_back(&other);
        }
    }
    return found;
}

/// What a target's machine has against the release. Its own requests hold no other target back.
std::optional<Obstacle> obstacle_of_machine(const LockedTarget& target,
                                            const LockedPackage& package) {
    const Snapshot side{.label = target.spec.name, .target = target};
    for (const Obstacle& obstacle : Circumstances(side).obstacles(Artifact::of(package))) {
        if (obstacle.need == nullptr && obstacle.factor != Factor::date &&
            obstacle.reach != Obstacle::Reach::file) {
            return obstacle;
        }
    }
    return std::nullopt;
}

/// Whether a machine with the same obstacle to this file has another file of the release.
bool is_overcome(Factor factor, const Contrast& contrast) {
    return std::ranges::any_of(contrast.ahead.lock_targets(), [&](const LockedTarget& target) {
        const auto obstacle = has_release(target, contrast.newer)
                                  ? obstacle_of_machine(target, contrast.newer)
                                  : std::nullopt;
        return obstacle && obstacle->factor == factor;
    });
}

} // namespace

Contrast Contrast::of(const Comparison& sides, const Change& change) {
    const LockedPackage& before = change.old_package.value();
    const LockedPackage& after = change.new_package.value();
    if (change.kind == ChangeKind::version
            ? std::is_gt(before.version.compare(after.version))
            : file_of(before).upload_time > file_of(after).upload_time) {
        return {before, sides.old_side, after, sides.new_side};
    }
    return {after, sides.new_side, before, sides.old_side};
}

std::weak_ordering compare_releases(const PackageVersion& one, const PackageVersion& other) {
    const auto release = [](const PackageVersion& version) {
        const auto readable = version.conda() == nullptr ? version.pep440() : std::nullopt;
        return readable ? PackageVersion(readable->without_local()) : version;
    };
    return release(one).compare(release(other));
}

std::vector<const LockedTarget*> possible_holders(const Comparison& sides, const Change& change) {
    const Contrast contrast = Contrast::of(sides, change);
    if (std::is_eq(compare_releases(contrast.older.version, contrast.newer.version)) ||
        (&contrast.ahead == &sides.new_side &&
         !aligned_at(contrast.ahead, contrast.older).empty())) {
        return {};
    }
    return aligned_at(contrast.behind, contrast.older);
}

Cause aligned_with(const LockedTarget& holder, const Contrast& contrast,
                   const std::string& reason) {
    return {Factor::aligned,
            fmt::format("`{}` is held to {}, as in target `{}` of its lock{}",
                        contrast.behind.label, contrast.older.version, holder.spec.name, reason)};
}

std::optional<Cause> held_by_machine(const Comparison& sides, const Change& change) {
    const Contrast contrast = Contrast::of(sides, change);
    for (const LockedTarget* holder : possible_holders(sides, change)) {
        if (const auto obstacle = obstacle_of_machine(*holder, contrast.newer);
            obstacle && !is_overcome(obstacle->factor, contrast)) {
            return aligned_with(
                *holder, contrast,
                fmt::format(": {} {}", contrast.newer.version, obstacle->predicate));
        }
    }
    return std::nullopt;
}

std::optional<Cause> went_back_to_holder(const Comparison& sides, const Change& change) {
    const Contrast contrast = Contrast::of(sides, change);
    const Snapshot& before = sides.old_side;
    if (&contrast.ahead != &before || before.lock == nullptr || !sides.differences.empty() ||
        before.target.spec.name != sides.new_side.target.spec.name) {
        return std::nullopt;
    }
    for (const LockedTarget* holder : possible_holders(sides, change)) {
        if (const LockedTarget* earlier = before.lock->find(holder->spec.name);
            earlier != nullptr && has_release(*earlier, contrast.older)) {
            return aligned_with(*holder, contrast, ", which had it before");
        }
    }
    return std::nullopt;
}

Cause kept_version(const Change& change, const Contrast& contrast) {
    return {Factor::kept,
            fmt::format("`{}` keeps an earlier choice: {} was there already when it was written",
                        contrast.behind.label,
                        change.kind == ChangeKind::version ? contrast.newer.version.str()
                                                           : "the other file")};
}

} // namespace lockstep::diff
