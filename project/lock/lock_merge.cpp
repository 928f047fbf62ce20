#include "project/lock/lock_merge.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "project/lock/build_needs.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {

LockMerge::LockMerge(MergeSides sides, const Manifest& manifest) : sides_(std::move(sides)) {
    for (const TargetSpec& target : manifest.targets) {
        if (auto section = merge_section(sides_, target, manifest.targets)) {
            sections_.emplace(target.name, std::move(*section));
        }
    }
}

Lock LockMerge::both_sides() const {
    Lock both = sides_.ours;
    append_all(both.targets, sides_.theirs.targets);
    return both;
}

Lock LockMerge::start() const {
    return {transformed(sections_, [](const auto& each) { return each.second.start; })};
}

bool LockMerge::is_whole(const std::string& target) const {
    const MergedSection* section = find_in(sections_, target);
    return section == nullptr || section->is_whole;
}

RankedClaims LockMerge::claims(const std::string& target) const {
    const MergedSection* section = find_in(sections_, target);
    return section != nullptr ? section->claims : RankedClaims();
}

std::set<std::string> LockMerge::unsettled_builds(const TargetSpec& target) const {
    std::set<std::string> names;
    const MergedSection* section = find_in(sections_, target.name);
    if (section == nullptr) {
        return names;
    }
    for (const LockedPackage* package : with_build_packages(section->start.packages)) {
        const auto has_solved = [&](const LockedTarget* side) {
            return sides_.is_exact && side != nullptr &&
                   std::ranges::any_of(with_build_packages(side->packages),
                                       [&](const auto* own) { return *own == *package; }) &&
                   builds_alike(side->spec, target, *package);
        };
        if (package->is_source() && !has_solved(section->ours) && !has_solved(section->theirs)) {
            names.insert(package->name);
        }
    }
    return names;
}

void LockMerge::check_decided(const ResolveRequest& asked) const {
    std::vector<std::string> causes{
        "git does not have the two sides, and the markers do not show what they started from"};
    std::vector<std::string> options;
    for (const auto& [target, section] : sections_) {
        for (const auto& [newer, older] : section.undecided) {
            if (holds_any(*newer, asked.upgrade)) {
                continue;
            }
            const bool is_git = newer->git() != nullptr;
            add_once(causes, is_git ? fmt::format("each side has its own commit of {}", newer->name)
                                    : fmt::format("one side has {} {}, and the other {}",
                                                  newer->name, newer->version, older->version));
            add_once(options,
                     "--upgrade-package " +
                         shell_quote(is_git ? newer->name.str()
                                            : fmt::format("{}=={}", newer->name, newer->version)));
        }
    }
    if (!options.empty()) {
        throw Error(ErrorCode::invalid_input,
                    "cannot tell which side of the merge changed a version in lockstep.lock",
                    std::move(causes),
                    fmt::format("name the versions to keep; for the newer ones, run `lockstep lock "
                                "{}`",
                                join(options, " ")));
    }
}

MergeReport LockMerge::report(const Lock& result, const ResolveRequest& asked) const {
    MergeReport report{.is_from_git = sides_.is_exact};
    for (const auto& [target, section] : sections_) {
        const LockedTarget& solved = *result.find(target);
        for (GivenUp& change : given_up(section, solved)) {
            const auto is_upgraded = [&](const LockedPackage& package) {
                return package.name == change.name && holds_any(package, asked.upgrade);
            };
            if (asked.upgrades(change.name) || std::ranges::any_of(solved.packages, is_upgraded)) {
                continue;
            }
            if (MergeLoss* alike = first_where(
                    report.losses, [&](const MergeLoss& each) { return each.change == change; })) {
                alike->targets.push_back(target);
            } else {
                report.losses.push_back({std::move(change), {target}});
            }
        }
    }
    return report;
}

} // namespace lockstep
