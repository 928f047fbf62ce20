#include "resolver/keep/given_up.hpp"

#include "base/lists.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using resolver::Holdings;

constexpr const char* newer_of_both = "both sides changed it, and the newer version wins";

std::string commit_in_words(const LockedPackage& package) {
    return package.git() != nullptr ? "commit " + package.git()->commit.substr(0, 12)
                                    : package.version.str();
}

class LossFinder {
public:
    LossFinder(const MergedSection& merged, const LockedTarget& result)
        : merged_(merged), result_(result) {}

    std::vector<GivenUp> find() {
        for (const std::vector<Claim>& rank : merged_.claims) {
            std::ranges::for_each(rank, [this](const Claim& claim) { check_claim(claim); });
        }
        for (const LockedPackage& package : result_.section().packages) {
            const LockedPackage* before = entry_of(merged_.base, package);
            for (const LockedTarget* side : {merged_.ours, merged_.theirs}) {
                if (const LockedPackage* own = entry_of(side, package)) {
                    check_commit(package, *own, before);
                    check_tools(package, *own, before);
                }
            }
        }
        return std::move(found_);
    }

private:
    static const LockedPackage* entry_of(const LockedTarget* section, const LockedPackage& like) {
        return section != nullptr ? namesake_in(section->packages, like) : nullptr;
    }

    void check_claim(const Claim& claim) {
        const VersionLimit limit = claim.limit();
        const LockedPackage* kept = first_where(result_.section().packages, [&](const auto& each) {
            return limit.covers(PackageOffer::of(each));
        });
        if (kept == nullptr) {
            return;
        }
        const PackageOffer offer = PackageOffer::of(*kept);
        for (const PackageVersion& version : claim.versions) {
            Claim lost = claim;
            lost.versions = {version};
            if (lost.limit().allows(offer)) {
                continue;
            }
            const bool is_outdone =
                limit.allows(offer) && std::is_lt(version.compare(kept->version));
            const bool is_build = !claim.build.empty();
            const std::string release = claim.subject.release(version).str();
            add_once(found_, {.name = kept->name,
                              .lost = is_build ? version.str() + " " + claim.build : version.str(),
                              .kept = kept->version.str() + (is_build ? " " + offer.build : ""),
                              .cause = is_outdone ? newer_of_both : cause_against(lost),
                              .upgrade = is_build ? fmt::format("{}={}={}", kept->name, version,
                                                                claim.build)
                                                  : fmt::format("{}=={}", kept->name, release)});
        }
    }

    std::string cause_against(const Claim& claim) const {
        if (const auto needs = needs_against(claim, result_); !needs.empty()) {
            const Holdings::Need& need = *needs.back(); // The manifest's come last.
            return need.from == nullptr
                       ? fmt::format("{} asks for `{}`", result_.section().spec.manifest.name,
                                     need.text)
                       : fmt::format("{} {} needs `{}`", need.from->name, need.from->version,
                                     need.text);
        }
        for (const LockedTarget* side : {merged_.ours, merged_.theirs}) {
            if (std::string cause = side != nullptr ? unmet_need(claim, *side) : "";
                !cause.empty()) {
                return cause;
            }
        }
        return "it does not go with the other packages and settings";
    }

    /// What the claimed release needs, according to a side that has it, and the result lacks.
    std::string unmet_need(const Claim& claim, const LockedTarget& side) const {
        const VersionLimit limit = claim.limit();
        const Holdings holdings(side);
        for (const auto& [subject, entry] : holdings.entries()) {
            const Holdings::Entry* now = result_.find(subject);
            for (const Holdings::Need& need : entry.needs) {
                if (now == nullptr || need.from == nullptr) {
                    continue;
                }
                if (const PackageOffer from = PackageOffer::of(*need.from);
                    limit.covers(from) && limit.allows(from) && !need.admits(*now)) {
                    return fmt::format("it needs `{}`, and the lock has {} {}", need.text,
                                       now->package->name, now->package->version);
                }
            }
        }
        return "";
    }

    void check_commit(const LockedPackage& kept, const LockedPackage& own,
                      const LockedPackage* before) {
        const auto is_at = [&](const LockedPackage* other) {
            return other != nullptr && commit_in_words(*other) == commit_in_words(own);
        };
        if (own.git() == nullptr || is_at(&kept) || is_at(before)) {
            return;
        }
        const bool has_moved_away = own.url != kept.url;
        add_once(found_,
                 {.name = kept.name,
                  .lost = commit_in_words(own),
                  .kept = commit_in_words(kept),
                  .cause = has_moved_away ? "it now comes from another address"
                           : own.version != kept.version
                               ? newer_of_both
                               : "both sides changed it, and the branch that is checked out wins",
                  .upgrade = has_moved_away ? "" : kept.name.str()});
    }

    /// A build takes its Python and more from the target, whose losses are told already.
    void check_tools(const LockedPackage& kept, const LockedPackage& own,
                     const LockedPackage* before) {
        for (const LockedPackage& tool : own.build_packages()) {
            const LockedPackage* had =
                before != nullptr ? namesake_in(before->build_packages(), tool) : nullptr;
            const LockedPackage* now = namesake_in(kept.build_packages(), tool);
            const LockedPackage* shared = entry_of(&result_.section(), tool);
            if (had == nullptr || now == nullptr || had->version == tool.version ||
                now->version == tool.version ||
                (shared != nullptr && shared->version == now->version)) {
                continue;
            }
            const bool is_outdone =
                now->version != had->version && std::is_lt(tool.version.compare(now->version));
            add_once(found_,
                     {.name = tool.name,
                      .built_for = kept.name,
                      .lost = tool.version.str(),
                      .kept = now->version.str(),
                      .cause = is_outdone ? "the other side's changes bring a newer one"
                                          : "it does not go with what else the build needs",
                      .upgrade =
                          shared != nullptr ? "" : fmt::format("{}=={}", tool.name, tool.version)});
        }
    }

    const MergedSection& merged_;
    Holdings result_;
    std::vector<GivenUp> found_;
};

} // namespace

std::vector<GivenUp> given_up(const MergedSection& merged, const LockedTarget& result) {
    return LossFinder(merged, result).find();
}

} // namespace lockstep
