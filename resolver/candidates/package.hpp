#pragma once

#include "base/lists.hpp"
#include "packages/conda/match_spec.hpp"
#include "resolver/interface/source_reader.hpp"

#include <exception>
#include <functional>

namespace lockstep::resolver {

struct Candidate;
struct Package;

/// Places in a package's list of candidates.
using Positions = std::vector<std::size_t>;

/// A condition on one package, shared by every candidate that states it.
struct Dependency {
    Package* package = nullptr;
    std::string text;
    Positions matches; ///< ascending
    /// Conda's `constrains`: it holds when the package is absent, too.
    bool is_constraint = false;
    std::optional<conda::MatchSpec> spec;
    std::optional<pypi::Requirement> requirement;
    /// How a channel that the spec names stands to the one that lists the package. While that is
    /// `undecided` the dependency limits nothing, and if it is `other`, nothing matches.
    enum class Channel { same, undecided, other } channel = Channel::same;

    /// The extras that it switches on.
    std::span<const std::string> extras() const;
    bool allows(std::size_t position) const;
    /// The best candidate that meets it, or null.
    const Candidate* best() const;
    /// Whether some candidate meets this and `other`, which is on the same package.
    bool overlaps(const Dependency& other) const;
};

bool all_allow(const std::vector<const Dependency*>& dependencies, std::size_t position);

/// A dependency of one candidate, with the conditions under which it applies.
struct Edge {
    const Dependency* dependency = nullptr;
    std::string extra;       ///< empty if it applies without any
    Positions unless_python; ///< the Pythons for which its marker is false
    /// What the wheel or the manifest wrote; null for every other edge.
    const pypi::Requirement* written = nullptr;
    /// It applies only while each of these is met by a package that is installed (CEP 43).
    std::vector<const Dependency*> when{};

    bool always_applies() const { return extra.empty() && unless_python.empty() && when.empty(); }
};

/// A file, with the index that can tell more about it.
struct ListedFile {
    WheelIndex* index = nullptr;
    const pypi::IndexFile* file = nullptr;
};

struct CondaBuild {
    const conda::Record* record = nullptr;
    std::vector<std::string> projects{}; ///< those that it installs, the main one first
};

/// Meets a wheel requirement with conda's builds of one version.
struct StandIn {
    Package* twin = nullptr;
    std::optional<ListedFile> wheel; ///< of that version, else its sdist; for reading extras
    /// The projects on which the wheel's own requirements hold for it too.
    std::vector<std::string> heeded{};
};

/// What wheels and source packages have in common.
struct Distribution {
    ListedFile listed; ///< empty for a repository or a folder
    std::string source;
    std::string url{}; ///< only for a direct URL
};

struct Wheel : Distribution {};

struct SourcePackage : Distribution {
    PackageKind kind = PackageKind::sdist;
    const SourceRelease* release = nullptr; ///< once it has been read
    bool has_version = true; ///< false while only its code can tell; it then meets any range
    bool is_put_off = false; ///< an old sdist that is not to be read, and so needs nothing

    SourceLocation location(const std::string& project) const;
};

/// One way to install a package. The root of a graph, which holds the requests, is of no kind.
struct Candidate {
    Package* package = nullptr;
    std::size_t position = 0;
    pypi::Version version; ///< of the project; a conda build has its own in its record
    std::variant<std::monostate, CondaBuild, StandIn, Wheel, SourcePackage> details;

    // A candidate has no edges until it is loaded, so a solve may be too hopeful but never too
    // strict.
    bool loaded = false;
    std::size_t loaded_extras = 0; ///< how many of the package's extras have their edges
    const pypi::Metadata* metadata = nullptr;
    std::vector<Edge> edges;
    std::string defect;         ///< why it cannot be installed, if loading showed that
    std::exception_ptr failure; ///< why it could not be loaded; matters only if it is chosen

    // Each is null for the other kinds.
    const CondaBuild* build() const { return std::get_if<CondaBuild>(&details); }
    const conda::Record* record() const { return build() != nullptr ? build()->record : nullptr; }
    const StandIn* stand_in() const { return std::get_if<StandIn>(&details); }
    Package* twin() const { return stand_in() != nullptr ? stand_in()->twin : nullptr; }
    const Wheel* wheel() const { return std::get_if<Wheel>(&details); }
    const SourcePackage* source() const { return std::get_if<SourcePackage>(&details); }
    const Distribution* distribution() const {
        return is_wheel() ? static_cast<const Distribution*>(wheel()) : source();
    }

    bool is_wheel() const { return wheel() != nullptr; }
    bool is_source() const { return source() != nullptr; }
    bool is_distribution() const { return is_wheel() || is_source(); }
    bool is_direct() const { return is_distribution() && !distribution()->url.empty(); }
    bool is_index_sdist() const { return is_source() && !is_direct(); }
    bool is_build_of(const std::string& project) const {
        return build() != nullptr && contains(build()->projects, project);
    }
    bool has_version() const { return !is_source() || source()->has_version; }

    bool is_ready() const;
    /// Whether what its metadata requires of the project, whatever the extras, applies to it.
    bool heeds(const std::string& project) const;
    /// The wheel whose metadata it needs, or null. A stand-in needs one only for extras, and for
    /// the requirements that it heeds.
    const ListedFile* metadata_wheel() const;
    /// Whether it may be loaded ahead of need: that runs no code and takes no large download.
    bool is_cheap_to_load() const;
    std::string version_text() const;
};

/// A file that is no candidate, kept to explain what is missing.
struct Rejection {
    /// Ordered by how far the file got, so the greatest is the most telling.
    enum class Reason {
        source_only,
        tags,
        only_binary,
        python,
        date,
        yanked,
        prerelease,
        constraint,
        unsuitable
    };

    Reason reason = Reason::tags;
    /// The Requires-Python, the reason for the yank, the constraint or the objection.
    std::string detail;
    pypi::Version version;
    const pypi::IndexFile* file = nullptr;
    const conda::Record* record = nullptr;
    bool is_by_pin = false; ///< whether a pin made it `unsuitable`
};

/// A conda name or a Python project. At most one of its candidates is installed.
struct Package {
    Ecosystem ecosystem = Ecosystem::conda;
    std::string name;
    bool is_virtual = false; ///< a fact of the target: always there, and never installed
    const LockedPackage* preference = nullptr; ///< what the previous lock took; may be null

    std::vector<Candidate> candidates; ///< newest first, so that a range is a run of neighbours
    Positions ranking;                 ///< best first
    std::vector<Candidate> barred;     ///< those that aligning rules out, which have no position
    std::vector<std::string> sources;  ///< those that list it
    std::vector<Package*> conda_twins; ///< of a project: the conda packages that can install it
    std::exception_ptr failure;        ///< why it could not be listed; matters only if it is needed
    bool is_withheld = false;          ///< not listed, because the request forbids asking its index

    std::vector<std::string> extras; ///< all that were ever needed, in that order
    std::size_t loads = 0;           ///< how often a solve chose a candidate that was not loaded

    /// A project may have thousands of rejections, which only a message needs. So it has a
    /// function that lists them, and `rejections` calls that on first use.
    mutable std::function<std::vector<Rejection>()> list_rejections;
    mutable std::vector<Rejection> rejected;
    const std::vector<Rejection>& rejections() const;
};

/// The candidates of a project that meet a requirement, whatever its marker.
Positions positions_meeting(const Package& project, const pypi::Requirement& requirement);

} // namespace lockstep::resolver
