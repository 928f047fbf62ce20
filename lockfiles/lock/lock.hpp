#pragma once

#include "base/io/sha256.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

enum class PackageKind { wheel, conda, sdist, git, path };

std::string_view to_string(PackageKind kind);

/// Where a source package's requirements were read.
enum class MetadataOrigin {
    files,    ///< PKG-INFO or pyproject.toml, without running anything
    backend,  ///< by running the package's code
    manifest, ///< `[build.NAME.metadata]`
};

/// One pinned file. Members that do not apply to its kind are empty.
struct LockedPackage {
    std::string name;    ///< a conda package's conda name, else the normalised project name
    std::string version; ///< for a wheel, the normal form of the version in its file name
    PackageKind kind = PackageKind::wheel;
    std::string source; ///< a name that Sources knows
    std::string file;
    std::string url; ///< only for a direct URL, as written but without credentials
    Sha256 sha256;
    std::uint64_t size = 0;
    std::optional<Timestamp> upload_time;
    std::optional<std::string> yanked; ///< the reason, if it was yanked when it was locked

    /// The extras in use. A conda package has them when it stands in for a project with extras.
    std::vector<std::string> extras;
    /// The PEP 508 requirements that apply to this target and these extras, with their markers.
    std::vector<std::string> requirements;
    std::string requires_python;

    std::string subdir;
    std::string build;
    std::uint64_t build_number = 0;
    std::vector<std::string> depends; ///< MatchSpecs, as repodata has them
    std::vector<std::string> constrains;
    std::vector<std::string> track_features;
    conda::Noarch noarch = conda::Noarch::none;
    std::string python_site_packages_path;
    /// The Python project that this conda package installs according to the name mapping, or "".
    std::string provides;
    /// Whether it meets a wheel requirement, so that an install must find `provides` in it.
    bool stands_in = false;

    /// A git source's full commit. Its `file`, `sha256` and `size` are those of the reproducible
    /// tar archive of that commit's tree, submodules included. A local folder has none of them.
    std::string commit;
    std::string subdirectory; ///< where the project lies within a source
    MetadataOrigin metadata_origin = MetadataOrigin::files;
    /// Of the files that decide a local folder's metadata, so that a stale section shows offline.
    Sha256 metadata_digest;
    /// A source package's whole build environment, with the interpreter unless that is the
    /// system's. Sorted like a section's packages, and may hold source packages itself.
    std::vector<LockedPackage> build_packages;

    bool is_source() const { return kind != PackageKind::wheel && kind != PackageKind::conda; }
    bool operator==(const LockedPackage&) const = default;
};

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
    std::string python; ///< the full version that markers were evaluated for; empty without Python
    std::vector<MarkerOutcome> markers;
    std::string
        torch_backend; ///< `cpu`, `cu128`, `pypi`, `ibm-power`, `conda`; empty without torch
    std::string torch_backend_reason;
    std::vector<LockedPackage> packages; ///< sorted by name, then kind
};

struct Lock {
    std::vector<LockedTarget> targets; ///< sorted by name

    /// Null if there is no such target.
    const LockedTarget* find(std::string_view name) const;
};

/// The text of a lock: the same bytes for the same value.
std::string render_lock(const Lock& lock);

/// Reads a lock as saved by any editor. Throws Error with `file` and the line for a lock that is
/// invalid, cut, edited, badly merged or of a newer version.
Lock parse_lock(std::string_view bytes, const std::string& file);

/// Like parse_lock, but reads only one section, and gives nothing if the lock has no such target.
std::optional<LockedTarget> parse_lock_section(std::string_view bytes, const std::string& file,
                                               std::string_view target);

/// The digest that a section carries. It covers the section's values, not their spacing.
Sha256 section_digest(const LockedTarget& target);

} // namespace lockstep
