#pragma once

#include "base/formatter.hpp"
#include "base/io/sha256.hpp"
#include "base/lists.hpp"
#include "base/timestamp.hpp"
#include "lockfiles/lock/names.hpp"
#include "packages/conda/match_spec.hpp"
#include "packages/pypi/requirement.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace lockstep {

/// A requirement as a lock spells it, which its digest covers. It is parsed on demand, because
/// starting a program reads the lock and needs none of its thousands of requirements.
template <typename Parsed>
class Spelt {
public:
    Spelt() = default;
    explicit Spelt(std::string text) : text_(std::move(text)) {}

    const std::string& str() const { return text_; }
    /// Reads it as leniently as the solve did. Throws Error, which no lock of ours gives cause for.
    Parsed parse() const {
        if constexpr (std::is_same_v<Parsed, conda::MatchSpec>) {
            return Parsed::parse(text_);
        } else {
            return Parsed::parse(text_, pypi::Strictness::lenient);
        }
    }
    auto operator<=>(const Spelt&) const = default;

private:
    std::string text_;
};

template <typename Parsed>
std::vector<Spelt<Parsed>> spelt_as(const std::vector<std::string>& texts) {
    return std::vector<Spelt<Parsed>>(texts.begin(), texts.end());
}

template <typename Parsed>
std::vector<std::string> texts_of(const std::vector<Spelt<Parsed>>& list) {
    return transformed(list, &Spelt<Parsed>::str);
}

using LockedRequirement = Spelt<pypi::Requirement>;
using LockedMatchSpec = Spelt<conda::MatchSpec>;

/// The archive from which a package is installed.
struct LockedFile {
    std::string name;
    /// Every file of a lock has one. A trial solve, or another tool's list, may not tell it.
    std::optional<Sha256> sha256;
    std::uint64_t size = 0;
    std::optional<Timestamp> upload_time;
    std::optional<std::string> yanked; ///< the reason, if it was yanked when it was locked

    /// The hash, for code that fetches or installs the file. Throws Error if there is none.
    const Sha256& hash() const;
    bool operator==(const LockedFile&) const = default;
};

/// Where a source package's requirements were read.
enum class MetadataOrigin {
    files,    ///< PKG-INFO or pyproject.toml, without running anything
    backend,  ///< by running the package's code
    manifest, ///< `[build.NAME.metadata]`
};

struct LockedPackage;

/// What the three kinds of source package have in common.
struct SourceBuild {
    std::string subdirectory; ///< where the project lies within its source
    MetadataOrigin metadata_origin = MetadataOrigin::files;
    /// The target for which its backend was asked, if that was another; its build checks the
    /// answer.
    std::string metadata_from{};
    /// The whole build environment, with the interpreter unless that is the system's. Sorted like
    /// a section's packages, and may hold source packages itself.
    std::vector<LockedPackage> packages;
    bool operator==(const SourceBuild&) const;
};

struct LockedWheel {
    LockedFile file;
    bool operator==(const LockedWheel&) const = default;
};

struct LockedConda {
    LockedFile file;
    std::string subdir;
    std::string build;
    std::uint64_t build_number = 0;
    /// As repodata has them, whether or not they apply. `depends_in` gives those that do.
    std::vector<LockedMatchSpec> depends;
    std::vector<LockedMatchSpec> constrains;
    std::map<std::string, std::vector<LockedMatchSpec>> extra_depends;
    std::vector<std::string> extras; ///< the keys of `extra_depends` that are in use
    std::vector<std::string> flags;
    std::vector<std::string> track_features;
    conda::Noarch noarch = conda::Noarch::none;
    std::string python_site_packages_path;
    /// The Python project that it installs, according to the name mapping.
    std::optional<PackageName> provides;
    std::vector<std::string> also_provides; ///< further projects, normalised
    /// Whether it meets a wheel requirement, so that an install must find that project in it.
    bool stands_in = false;
    std::string only_member{}; ///< the one file that is taken from the archive; empty for all
    bool operator==(const LockedConda&) const = default;
};

struct LockedSdist {
    LockedFile file;
    SourceBuild build;
    bool operator==(const LockedSdist&) const = default;
};

struct LockedGit {
    std::string commit; ///< in full
    LockedFile file;    ///< the reproducible tar archive of its tree, submodules included
    SourceBuild build;
    bool operator==(const LockedGit&) const = default;
};

struct LockedFolder {
    /// Of the files that decide its metadata, so that a stale section shows offline.
    std::optional<Sha256> metadata_digest;
    SourceBuild build;
    bool operator==(const LockedFolder&) const = default;
};

/// In the order of LockedPackage::Details, which is also their order within a section.
enum class PackageKind { wheel, conda, sdist, git, path };
inline constexpr std::array package_kind_names{"wheel", "conda", "sdist", "git", "path"};

std::string_view to_string(PackageKind kind);

/// One package of a section: what all kinds have, and the details of its own kind.
struct LockedPackage {
    using Details = std::variant<LockedWheel, LockedConda, LockedSdist, LockedGit, LockedFolder>;

    PackageName name;
    PackageVersion version; ///< for a wheel, the normal form of the version in its file name
    SourceName source;
    /// For a direct URL, a repository or a folder: as written, but without a login.
    std::optional<std::string> url;

    /// The extras in use. A conda package has them when it stands in for a project with extras.
    std::vector<std::string> extras;
    /// The PEP 508 requirements that apply to this target and these extras, with their markers.
    std::vector<LockedRequirement> requirements;
    Spelt<pypi::SpecifierSet> requires_python;

    Details details;

    /// The details of that kind, with nothing filled in.
    static Details blank(PackageKind kind);

    PackageKind kind() const { return static_cast<PackageKind>(details.index()); }
    Ecosystem ecosystem() const { return is_conda() ? Ecosystem::conda : Ecosystem::pypi; }
    bool is_conda() const { return kind() == PackageKind::conda; }
    bool is_source() const { return source_build() != nullptr; }
    /// The Python project that it installs. Null for a conda package that installs none.
    const PackageName* project() const;
    /// That project, and the further ones of a conda package.
    std::vector<std::string> projects() const;
    bool installs(std::string_view project_name) const {
        return (project() != nullptr && *project() == project_name) ||
               (is_conda() && contains(conda()->also_provides, project_name));
    }

    // Each is null for the kinds that have no such part.
    const LockedFile* file() const;
    LockedFile* file();
    const SourceBuild* source_build() const;
    SourceBuild* source_build();
    const LockedConda* conda() const { return std::get_if<LockedConda>(&details); }
    LockedConda* conda() { return std::get_if<LockedConda>(&details); }
    const LockedGit* git() const { return std::get_if<LockedGit>(&details); }
    LockedGit* git() { return std::get_if<LockedGit>(&details); }
    const LockedFolder* folder() const { return std::get_if<LockedFolder>(&details); }
    LockedFolder* folder() { return std::get_if<LockedFolder>(&details); }

    /// A source package's build environment; empty for the other kinds.
    const std::vector<LockedPackage>& build_packages() const;

    bool operator==(const LockedPackage&) const = default;
};

/// The Python package of this normalised name, else a conda package that installs the project, or
/// null.
const LockedPackage* installer_of(const std::vector<LockedPackage>& packages,
                                  std::string_view project);

/// Each package, followed by its build environment at any depth. A package may be repeated.
std::vector<const LockedPackage*> with_build_packages(const std::vector<LockedPackage>& packages);

} // namespace lockstep

template <typename Parsed>
struct fmt::formatter<lockstep::Spelt<Parsed>>
    : lockstep::MemberFormatter<lockstep::Spelt<Parsed>, &lockstep::Spelt<Parsed>::str> {};
