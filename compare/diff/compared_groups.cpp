#include "compare/diff/compared_groups.hpp"

#include "base/lists.hpp"
#include "lockfiles/lock/selection.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::diff {
namespace {

LockedTarget part_with(const LockedTarget& section, std::vector<std::string> groups) {
    return with_groups(section, {.named = std::move(groups), .with_defaults = false});
}

/// For each package that a group asks for and `known` lacks, whether `other` has it.
std::vector<bool> signs_of_group(const LockedTarget& section, const std::string& group,
                                 const LockedTarget& known, const LockedTarget& other) {
    const LockedTarget part = part_with(section, {group});
    std::vector<bool> asked;
    std::vector<bool> brought;
    const bool has_conda = std::ranges::any_of(other.packages, &LockedPackage::is_conda);
    for (const LockedPackage& package : part.packages) {
        if (counterpart(known, package) == nullptr && (has_conda || package.project() != nullptr)) {
            (groups_asking_for(part, package).empty() ? brought : asked)
                .push_back(counterpart(other, package) != nullptr);
        }
    }
    return asked.empty() ? brought : asked;
}

} // namespace

void keep_groups_of_other(Snapshot& side, const Snapshot& other,
                          const std::vector<std::string>& named) {
    const LockedTarget& section = side.target;
    if (!side.lock || other.lock || other.origin == Snapshot::Origin::prediction ||
        section.spec.groups.empty() || other.target.packages.empty()) {
        return;
    }
    if (other.origin == Snapshot::Origin::lock) {
        side.target = with_groups_of(section, other.target.spec);
        return;
    }
    const LockedTarget ungrouped = part_with(section, {});
    std::vector<std::string> kept;
    std::vector<std::string> left;
    for (const auto& [group, requests] : section.spec.groups) {
        const std::vector<bool> signs = signs_of_group(section, group, ungrouped, other.target);
        const bool is_there = contains(signs, true) && !contains(signs, false);
        (is_there || contains(named, group) ? kept : left).push_back(group);
    }
    const LockedTarget known = part_with(section, kept);
    for (const std::string& group : section.spec.default_groups) {
        if (contains(signs_of_group(section, group, known, other.target), true)) {
            kept.push_back(group);
            std::erase(left, group);
        }
    }
    if (!left.empty()) {
        side.target = part_with(section, kept);
        side.notes.push_back(
            fmt::format("read without {}, which the other side lacks", groups_in_words(left)));
    }
}

} // namespace lockstep::diff
