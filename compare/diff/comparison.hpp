// compare/: how two sets of packages differ, and why. It reads no file and opens no connection.
//
//   diff/      Snapshot: one side, read by side_files, installed or freeze from a lock, another
//              tool's file or an environment. compare lines two sides up as Changes, and
//              recorded_causes gives each the Cause that the sides' own records show. For that,
//              Circumstances tells what keeps a file from a side. A Factor is one kind of cause.
//              one_sided traces a need or a package that only one side has to its reason.
//              held_versions tells where a side kept a version, or shares it with another target.
//   pip/       a model of pip: Finder orders files, Catalogue makes demands of metadata, and search
//              decides in pip's order. predict gives the result as a Snapshot.
//   variance/  the causes that need the Sources. experiments solves mixtures of the two sides
//              against past_sources, until it has the fewest factors that make a change. releases
//              tells why a side has no newer version of a package.
//
// Each folder uses only those above it. docs/reference/diff.md and docs/concepts/why-pip-differs.md
// state the causes.
#pragma once

#include "compare/diff/factors.hpp"

namespace lockstep::diff {

enum class ChangeKind { added, removed, version, file, source };

std::string_view to_string(ChangeKind kind);

struct Change {
    std::string name; ///< the project's, where the two sides call it differently
    ChangeKind kind = ChangeKind::added;
    std::optional<LockedPackage> old_package;
    std::optional<LockedPackage> new_package;

    std::vector<Cause> causes; ///< never empty
    /// The place of the change of which this one is a consequence. These links form no cycle.
    std::optional<std::size_t> follows;
    /// False while an experiment could tell more than the recorded facts do.
    bool is_settled = false;

    /// The new package, or the old one if it was removed.
    const LockedPackage& package() const;
    /// The growth in bytes. Nothing where a size is not recorded.
    std::optional<std::int64_t> size_change() const;
};

struct Comparison {
    Snapshot old_side;
    Snapshot new_side;
    std::vector<Cause> differences; ///< the settings that differ, whether or not they matter
    std::vector<Change> changes;    ///< sorted by name
    std::vector<std::string> notes; ///< what could not be compared

    /// The growth in bytes. Nothing unless every change is known, with its size.
    std::optional<std::int64_t> size_change() const;
};

/// Lines up the packages of two sides, and gives each change the cause that their records show.
Comparison compare(Snapshot old_side, Snapshot new_side);

/// Changes with the same causes and evidence, and all that follows from them.
struct Finding {
    std::vector<Cause> causes;
    std::vector<const Change*> changes;
    std::vector<const Change*> consequences;
};

/// A comparison's findings, which point into it. They are ordered by factor, so `unknown` is last.
std::vector<Finding> findings(const Comparison& comparison);

} // namespace lockstep::diff
