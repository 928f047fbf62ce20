#pragma once

// Aligning gives several targets one version of each package. Every target is first solved alone.
// Where the results differ, the targets are solved again with *wishes*, which rank or bar releases.
// So each trial is an ordinary solve, with its own choice of torch's source and Python's ABI.
//
//   holdings     A section by *subject*: a Python project, or another conda package.
//   divergence   Which differences hang together, and which are one target's own doing.
//   participant  A target, with the versions that it keeps and the means to solve it again.
//   disputes     What to wish for, given the differences and who may move.
//   negotiation  The trials: a quick descent, then a complete search for what that left apart.
//   report       Each remaining difference and each release held back, with its cause.

#include "base/error.hpp"
#include "base/reporter.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep {

struct AlignedTarget {
    const LockedTarget* section = nullptr; ///< as it was solved alone, or as it is kept
    /// The request that gave `section`, and where it looked. Null for a target that is kept.
    const ResolveRequest* request = nullptr;
    Sources* sources = nullptr;
    bool is_stale = false; ///< it is kept although the manifest has changed
};

enum class AlignMode {
    /// A target's locked versions stay, and the rest follow those of the other targets.
    follow,
    /// The kept targets do not count, since they would hold the upgrade back.
    upgrade,
    /// Locked versions move too, as few as possible.
    converge,
};

/// How one target has to be solved to be in line with the others.
struct AlignedSolve {
    Alignment alignment;
    Solution trial; ///< its result, without build environments or hashes that take a request
};

/// Gives an entry for each target, which is empty if its section stands. Their order does not
/// matter. Throws Error if a source cannot answer.
std::vector<std::optional<AlignedSolve>> align_targets(const std::vector<AlignedTarget>& targets,
                                                       AlignMode mode, Reporter& reporter);

/// The failure of a solve that only aligning called for.
Error alignment_failure(const Error& error, const TargetSpec& spec);

/// A subject that aligned targets hold at different versions.
struct VersionDifference {
    std::string name;
    std::map<std::string, std::string> versions; ///< by target
    std::string cause;                           ///< follows "because"
    bool is_major = true; ///< false for a conda package that is neither a project nor a request
    bool is_new = true;   ///< false if every target had its version locked already
};

/// A subject of which targets got an older version than they would alone.
struct HeldBackVersion {
    std::string name;
    std::string version;
    std::string alone; ///< the newest that one of them would get
    std::vector<std::string> targets;
    std::string by; ///< the target that holds it back; empty if only other packages do
    std::string cause;
    bool is_major = true;
};

struct AlignmentReport {
    std::vector<VersionDifference> differences;
    std::vector<HeldBackVersion> held_back;
};

/// Compares `results`, the final section of each of `targets`. It solves a target once more to
/// learn why that lacks a release, and never asks the sources of one that is kept.
AlignmentReport report_alignment(const std::vector<AlignedTarget>& targets,
                                 const std::vector<const LockedTarget*>& results, AlignMode mode,
                                 Reporter& reporter);

} // namespace lockstep
