// lockfiles/: what a project asks for, and what it got. All of it is pure: bytes in, values out.
//
//   spec/      TargetSpec: one machine with its Requests, sources and policy. settings.cpp is the
//              table of its keys, by which a manifest is read, a lock is written, and freshness
//              tells whether the two still agree.
//   manifest/  Manifest: a TargetSpec for each target, with the shared settings folded in. Also
//              the edits of `add`, `remove` and `probe --add`, which keep the user's layout.
//   lock/      Lock: a section, LockedTarget, for each target. A section holds its TargetSpec and
//              the LockedPackages that the resolver chose. section.cpp is the table of their keys.
//   target_choice picks the target that fits a machine.
//
// A section stands alone and carries a digest of its values, so it is checked, merged and installed
// without the others. The same value gives the same bytes, and defaults are not written, so a new
// key leaves old digests as they are. docs/internals/lock.md states the format.
#pragma once

#include "lockfiles/lock/package.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// How a marker came out that may differ between Pythons of one minor version, or between hosts.
struct MarkerOutcome {
    std::string marker;
    std::string extra; ///< the extra that it was evaluated with
    bool holds = false;
    auto operator<=>(const MarkerOutcome&) const = default;
};

/// One section of a lock.
struct LockedTarget {
    TargetSpec spec;
    std::optional<pypi::Version> python; ///< the one that markers were evaluated for
    std::vector<MarkerOutcome> markers;
    /// `cpu`, `cu128`, `pypi`, `ibm-power` or `conda`; empty without torch.
    std::string torch_backend;
    std::string torch_backend_reason;
    std::vector<LockedPackage> packages; ///< sorted by name, then kind
    /// The math library of strict numerics; see strict.hpp. It takes no part in a solve.
    std::optional<LockedPackage> libm{};
};

struct Lock {
    std::vector<LockedTarget> targets; ///< sorted by name

    /// Null if there is no such target.
    const LockedTarget* find(std::string_view name) const;
};

/// The text of a lock: the same bytes for the same value. Its first comment names `manifest`,
/// which only a project's own lock does, so that trees and packs depend on the values alone.
std::string render_lock(const Lock& lock, const ManifestFile& manifest = {});

/// Reads a lock as saved by any editor. Throws Error with `file` and the line for a lock that is
/// invalid, cut, edited, badly merged or of a newer version.
Lock parse_lock(std::string_view bytes, const std::string& file);

/// Like parse_lock, but reads only one section, and gives nothing if the lock has no such target.
std::optional<LockedTarget> parse_lock_section(std::string_view bytes, const std::string& file,
                                               std::string_view target);

/// All that installing a section may take: its packages, their build environments and its libm. A
/// package may be repeated.
std::vector<const LockedPackage*> all_locked(const LockedTarget& target);

/// Whether the package is a folder or a git source with `editable = true`.
bool is_editable(const LockedTarget& target, const LockedPackage& package);

/// The digest that a section carries. It covers the section's values, not their spacing.
Sha256 section_digest(const LockedTarget& target);

} // namespace lockstep
