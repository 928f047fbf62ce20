#pragma once

#include "lockfiles/manifest/manifest.hpp"
#include "resolver/interface/resolution.hpp"
#include "resolver/keep/given_up.hpp"

namespace lockstep {

/// A change that a merge gave up alike in some targets.
struct MergeLoss {
    GivenUp change;
    std::vector<std::string> targets;
};

struct MergeReport {
    bool is_from_git = true; ///< false if only the conflict markers told of the sides
    std::vector<MergeLoss> losses;
};

/// The merge of a whole lock, for the targets of the merged manifest.
class LockMerge {
public:
    LockMerge(MergeSides sides, const Manifest& manifest);
    LockMerge(const LockMerge&) = delete;
    LockMerge& operator=(const LockMerge&) = delete;
    ~LockMerge() = default;

    /// The sections of both sides in one list, which may have two of a name.
    Lock both_sides() const;
    const Lock& ours() const { return sides_.ours; }
    /// What takes the place of the previous lock. A section is a solution only if it `is_whole`.
    Lock start() const;
    bool is_whole(const std::string& target) const;
    RankedClaims claims(const std::string& target) const;
    /// The source packages of the target's start whose build environments no side has solved for
    /// the settings that it now has.
    std::set<std::string> unsettled_builds(const TargetSpec& target) const;

    /// Throws Error if the sides differ on a package that `asked` does not upgrade, and nothing
    /// tells which of them changed it.
    void check_decided(const ResolveRequest& asked) const;
    /// What `asked` upgrades is no loss.
    MergeReport report(const Lock& result, const ResolveRequest& asked) const;

private:
    MergeSides sides_;
    std::map<std::string, MergedSection> sections_;
};

} // namespace lockstep
