#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// The locks that a merge in version control could not join.
struct MergeSides {
    /// What both started from, without sections if both added the lock. Nothing if it is not known.
    std::optional<Lock> base;
    Lock ours;
    Lock theirs;
    /// False for sides that were read from between conflict markers. Each then has the changes of
    /// both that merged cleanly, so it is no solution, and may only guide a solve.
    bool is_exact = true;
};

/// The first line of the hint for a lock that a merge may have garbled. `lock` itself leaves it
/// out.
inline constexpr std::string_view merged_lock_hint =
    "if a git merge did this, run `lockstep lock`\n";

// Each takes a lock's text as `decode_text` gives it.

bool has_conflict_markers(std::string_view text);

/// What the markers show of the sides, in any of git's styles. Nothing if there are none, or if a
/// side cannot be read.
std::optional<MergeSides> sides_between_markers(std::string_view text);

/// The digests of sections that stand anywhere in the text, however damaged it is.
std::vector<std::string> digests_in(std::string_view text);

} // namespace lockstep
