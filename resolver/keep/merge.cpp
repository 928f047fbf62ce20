#include "resolver/keep/merge.hpp"

#include "base/lists.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "resolver/align/participant.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace lockstep {
namespace {

using Entries = std::vector<LockedPackage>;
using resolver::Holdings;

/// What the base and the two sides have in one place. Each may be null.
struct Namesakes {
    const LockedPackage* base = nullptr;
    const LockedPackage* ours = nullptr;
    const LockedPackage* theirs = nullptr;
};

const Entries& entries_or_none(const LockedTarget* section) {
    static const Entries none;
    return section != nullptr ? section->packages : none;
}

const Entries& tools_or_none(const LockedPackage* package) {
    return package != nullptr ? package->build_packages() : entries_or_none(nullptr);
}

std::map<std::pair<std::string, bool>, Namesakes> line_up(const Entries& base, const Entries& ours,
                                                          const Entries& theirs) {
    std::map<std::pair<std::string, bool>, Namesakes> rows;
    const auto add = [&](const Entries& entries, const LockedPackage* Namesakes::* side) {
        for (const LockedPackage& entry : entries) {
            rows[{entry.name, entry.is_conda()}].*side = &entry;
        }
    };
    add(base, &Namesakes::base);
    add(ours, &Namesakes::ours);
    add(theirs, &Namesakes::theirs);
    return rows;
}

bool has_version_of(const LockedPackage& package, const LockedPackage* other) {
    const Subject subject = Subject::of(package);
    return other != nullptr &&
           std::is_eq(subject.release(package.version).compare(subject.release(other->version)));
}

/// Whether both are one file, commit or state of a folder, whatever is asked of them.
bool has_content_of(const LockedPackage& package, const LockedPackage* other) {
    if (other == nullptr || package.kind() != other->kind() || package.url != other->url) {
        return false;
    }
    return package.file() != nullptr
               ? package.source == other->source && package.file()->sha256 == other->file()->sha256
               : package.folder()->metadata_digest == other->folder()->metadata_digest;
}

bool is_at_requested_address(const LockedPackage& package, const TargetSpec& target) {
    const auto without_fragment = [](const std::string& url) {
        return url.substr(0, url.find('#'));
    };
    return std::ranges::any_of(target.requests.pypi, [&](const pypi::Requirement& request) {
        return package.url && without_fragment(request.url) == without_fragment(*package.url);
    });
}

/// Of two entries: the one at the manifest's address, else the one that has changed more, else the
/// newer, else ours.
const LockedPackage& leading_entry(const Namesakes& row, const TargetSpec& target) {
    const auto weight = [&](const LockedPackage& entry) {
        return std::tuple(is_at_requested_address(entry, target), !has_version_of(entry, row.base),
                          !has_content_of(entry, row.base));
    };
    const auto build_number = [](const LockedPackage& entry) {
        return entry.is_conda() ? entry.conda()->build_number : 0;
    };
    const LockedPackage& ours = *row.ours;
    const LockedPackage& theirs = *row.theirs;
    if (weight(ours) != weight(theirs)) {
        return weight(ours) < weight(theirs) ? theirs : ours;
    }
    if (const auto order = ours.version.compare(theirs.version); std::is_neq(order)) {
        return std::is_lt(order) ? theirs : ours;
    }
    const bool is_untouched = row.base != nullptr && ours == *row.base;
    return is_untouched || build_number(ours) < build_number(theirs) ? theirs : ours;
}

/// What only one side still has comes first, since a later entry of a project overrides it.
Entries merged_entries(const Entries& base, const Entries& ours, const Entries& theirs,
                       const TargetSpec& target) {
    Entries leftovers;
    Entries merged;
    for (const auto& [key, row] : line_up(base, ours, theirs)) {
        if (row.ours != nullptr && row.theirs != nullptr) {
            LockedPackage& entry = merged.emplace_back(leading_entry(row, target));
            const Entries& tools = tools_or_none(row.base);
            if (entry.is_source() &&
                tools_or_none(&leading_entry(row, target) == row.ours ? row.theirs : row.ours) !=
                    tools) {
                entry.source_build()->packages = merged_entries(
                    tools, row.ours->build_packages(), row.theirs->build_packages(), target);
            }
        } else if (const LockedPackage* only = row.ours != nullptr ? row.ours : row.theirs) {
            (has_content_of(*only, row.base) ? leftovers : merged).push_back(*only);
        }
    }
    append_all(leftovers, merged);
    return leftovers;
}

/// The subject's package on a side, unless the side has left its release as the base has it.
const LockedPackage* moved_package(const Subject& subject, const Holdings& side,
                                   const Holdings& base) {
    const Holdings::Entry* now = side.find(subject);
    const Holdings::Entry* before = base.find(subject);
    return now != nullptr &&
                   (before == nullptr || std::is_neq(now->release.compare(before->release)))
               ? now->package
               : nullptr;
}

class SectionMerger {
public:
    SectionMerger(const MergeSides& sides, const TargetSpec& target,
                  const std::vector<TargetSpec>& targets)
        : sides_(sides), target_(target), targets_(targets) {
        merged_.base = sides.base ? sides.base->find(target.name) : nullptr;
        merged_.ours = sides.ours.find(target.name);
        merged_.theirs = sides.theirs.find(target.name);
    }

    std::optional<MergedSection> merge() {
        if (merged_.ours == nullptr && merged_.theirs == nullptr) {
            return std::nullopt;
        }
        follow_renaming(sides_.ours, merged_.ours, sides_.theirs, merged_.theirs);
        follow_renaming(sides_.theirs, merged_.theirs, sides_.ours, merged_.ours);
        choose_start();
        merged_.start.spec.name = target_.name;
        if (merged_.base == nullptr && (merged_.ours == nullptr || merged_.theirs == nullptr)) {
            follow_moves_of(merged_.ours == nullptr ? sides_.ours : sides_.theirs);
        }
        claim_changes();
        return std::move(merged_);
    }

private:
    /// A target that one side alone has is a renamed one if that side dropped one of its machine.
    void follow_renaming(const Lock& side, const LockedTarget* section, const Lock& other,
                         const LockedTarget*& counterpart) {
        if (!sides_.base || merged_.base != nullptr || section == nullptr ||
            counterpart != nullptr) {
            return;
        }
        merged_.base = first_where(sides_.base->targets, [&](const LockedTarget& old) {
            return side.find(old.spec.name) == nullptr && old.spec.facts == section->spec.facts;
        });
        counterpart = merged_.base != nullptr ? other.find(merged_.base->spec.name) : nullptr;
    }

    void choose_start() {
        const auto [base, ours, theirs] = std::tuple(merged_.base, merged_.ours, merged_.theirs);
        const auto adds_nothing = [base = base](const LockedTarget* side) {
            return side == nullptr ||
                   (base != nullptr && side->packages == base->packages &&
                    side->libm == base->libm && spec_changes(base->spec, side->spec).empty());
        };
        const bool follows_theirs = theirs != nullptr && adds_nothing(ours);
        if (follows_theirs || adds_nothing(theirs)) {
            merged_.start = follows_theirs ? *theirs : *ours;
            merged_.is_whole = sides_.is_exact;
            return;
        }
        merged_.start =
            base != nullptr && spec_changes(base->spec, ours->spec).empty() ? *theirs : *ours;
        merged_.start.packages =
            merged_entries(entries_or_none(base), ours->packages, theirs->packages, target_);
        merged_.start.libm =
            ours->libm && (base == nullptr || ours->libm != base->libm) ? ours->libm : theirs->libm;
    }

    /// A new target took its versions from the others. Where the `other` side has since moved all
    /// of those, it lets go of its own, and so follows them again when it is aligned.
    void follow_moves_of(const Lock& other) {
        std::set<Subject> moved;
        std::set<Subject> unmoved;
        for (const TargetSpec& sibling : targets_) {
            const LockedTarget* before = sides_.base ? sides_.base->find(sibling.name) : nullptr;
            const LockedTarget* now = other.find(sibling.name);
            if (before == nullptr || now == nullptr || !target_.policy.align ||
                !sibling.policy.align || !resolver::share_a_python(merged_.start, *before)) {
                continue;
            }
            const auto is_as = [](const LockedPackage& own, const LockedPackage& each) {
                return has_version_of(own, &each) &&
                       (own.git() == nullptr || has_content_of(own, &each));
            };
            for (const LockedPackage& own : merged_.start.packages) {
                const auto is_it = [&](const auto& each) {
                    return Subject::of(each) == Subject::of(own);
                };
                const LockedPackage* had = first_where(before->packages, is_it);
                const LockedPackage* has = first_where(now->packages, is_it);
                if (had != nullptr && has != nullptr && is_as(own, *had)) {
                    (is_as(own, *has) ? unmoved : moved).insert(Subject::of(own));
                }
            }
        }
        const auto follows = [&](const LockedPackage& own) {
            return moved.contains(Subject::of(own)) && !unmoved.contains(Subject::of(own));
        };
        if (std::erase_if(merged_.start.packages, follows) > 0) {
            merged_.is_whole = false;
        }
    }

    void claim_changes() {
        const LockedTarget none;
        const Holdings base(merged_.base != nullptr ? *merged_.base : none);
        const Holdings ours(merged_.ours != nullptr ? *merged_.ours : none);
        const Holdings theirs(merged_.theirs != nullptr ? *merged_.theirs : none);
        merged_.claims.resize(3);
        std::set<Subject> seen;
        for (const LockedPackage& entry : merged_.start.packages) {
            const Subject subject = Subject::of(entry);
            const Namesakes moves{nullptr, moved_package(subject, ours, base),
                                  moved_package(subject, theirs, base)};
            if (moves.ours == nullptr && moves.theirs == nullptr) {
                claim_unmoved(entry);
            } else if (seen.insert(subject).second) {
                claim_moves(moves);
            }
        }
    }

    /// A package at an address has one version there, so it needs no claim.
    void claim_moves(const Namesakes& moves) {
        const LockedPackage* first = moves.ours != nullptr ? moves.ours : moves.theirs;
        const LockedPackage* second = moves.theirs != nullptr ? moves.theirs : moves.ours;
        if (std::is_lt(first->version.compare(second->version))) {
            std::swap(first, second);
        }
        const bool are_rivals = !has_version_of(*first, second) ||
                                (first->git() != nullptr && !has_content_of(*first, second));
        if (are_rivals && !sides_.base && first->url == second->url && first->folder() == nullptr) {
            merged_.undecided.emplace_back(first, second);
        }
        if (first->url || second->url) {
            return;
        }
        Claim claim = Claim::to_release(*first);
        if (are_rivals) {
            merged_.claims[1].push_back(claim);
            claim.versions.push_back(second->version);
        }
        merged_.claims[0].push_back(std::move(claim));
    }

    /// Between markers, what merged cleanly looks unchanged although it may be a side's change.
    void claim_unmoved(const LockedPackage& entry) {
        if (!sides_.is_exact && !entry.url) {
            merged_.claims[2].push_back(Claim::to_release(entry));
        }
        const LockedPackage* before = namesake_in(entries_or_none(merged_.base), entry);
        const auto is_rebuilt = [&](const LockedTarget* side) {
            const LockedPackage* now = namesake_in(entries_or_none(side), entry);
            return now != nullptr && now->conda()->build != before->conda()->build;
        };
        if (entry.is_conda() && before != nullptr &&
            is_rebuilt(merged_.ours) != is_rebuilt(merged_.theirs)) {
            merged_.claims[2].push_back(
                {Subject::of(entry), {entry.version}, entry.name, entry.conda()->build});
        }
    }

    const MergeSides& sides_;
    const TargetSpec& target_;
    const std::vector<TargetSpec>& targets_;
    MergedSection merged_;
};

} // namespace

const LockedPackage* namesake_in(const std::vector<LockedPackage>& packages,
                                 const LockedPackage& package) {
    return first_where(packages, [&](const LockedPackage& each) {
        return each.name == package.name && each.is_conda() == package.is_conda();
    });
}

std::optional<MergedSection> merge_section(const MergeSides& sides, const TargetSpec& target,
                                           const std::vector<TargetSpec>& targets) {
    return SectionMerger(sides, target, targets).merge();
}

} // namespace lockstep
