#pragma once

#include "packages/conda/match_spec.hpp"
#include "resolver/candidates/source_reader.hpp"

#include <exception>
#include <functional>

namespace lockstep::resolver {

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

    bool allows(std::size_t position) const;
    /// Whether some candidate meets this and `other`, which is on the same package.
    bool overlaps(const Dependency& other) const;
};

/// A dependency of one candidate, with the conditions under which it applies.
struct Edge {
    const Dependency* dependency = nullptr;
    std::string extra;       ///< empty if it applies without any
    Positions unless_python; ///< the Pythons for which its marker is false
    /// What the wheel or the manifest wrote; null for every other edge.
    const pypi::Requirement* written = nullptr;
};

/// One way to install a package: a conda build, a wheel, a source package, or a stand-in, which
/// meets a wheel requirement with conda's builds of one version.
struct Candidate {
    Package* package = nullptr;
    std::size_t position = 0;

    const conda::Record* record = nullptr;
    std::string project; ///< the Python project that `record` installs, or ""

    pypi::Version version; ///< of the project
    Package* stand_in = nullptr;
    /// For a stand-in, a wheel of its version from which to read extras, if there is one.
    const pypi::IndexFile* file = nullptr;
    WheelIndex* index = nullptr;
    std::string source;
    std::string url;                        ///< only for a direct URL
    PackageKind kind = PackageKind::wheel;  ///< of a distribution
    const SourceRelease* release = nullptr; ///< of a source package that has been read
    bool has_version = true; ///< false while only its code can tell; it then meets any range

    // A candidate has no edges until it is loaded, so a solve may be too hopeful but never too
    // strict.
    bool loaded = false;
    std::size_t loaded_extras = 0; ///< how many of the package's extras have their edges
    const pypi::Metadata* metadata = nullptr;
    std::vector<Edge> edges;
    std::string defect;         ///< why it cannot be installed, if loading showed that
    std::exception_ptr failure; ///< why it could not be loaded; matters only if it is chosen

    /// Whether it is a wheel or a source package, and nothing of conda's.
    bool is_distribution() const { return record == nullptr && stand_in == nullptr; }
    bool is_wheel() const { return is_distribution() && kind == PackageKind::wheel; }
    bool is_source() const { return is_distribution() && kind != PackageKind::wheel; }
    bool is_ready() const;
    /// A stand-in reads its version's wheel only for extras.
    bool needs_wheel_metadata() const;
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
        python,
        date,
        yanked,
        prerelease,
        constraint,
        unsuitable
    };

    Reason reason = Reason::tags;
    std::string
        detail; ///< the Requires-Python, the reason for the yank, the constraint or the objection
    pypi::Version version;
    const pypi::IndexFile* file = nullptr;
    const conda::Record* record = nullptr;
};

/// A project may have thousands, which only a message needs, so they can be listed on first use.
class Rejections {
public:
    void push_back(Rejection rejection) { all_.push_back(std::move(rejection)); }
    /// `list` gives them all, in place of those that were added.
    void defer(std::function<std::vector<Rejection>()> list) { list_ = std::move(list); }

    auto begin() const { return all().begin(); }
    auto end() const { return all().end(); }
    bool empty() const { return all().empty(); }
    const std::vector<Rejection>& all() const;

private:
    mutable std::vector<Rejection> all_;
    mutable std::function<std::vector<Rejection>()> list_;
};

/// A conda name or a Python project. At most one of its candidates is installed.
struct Package {
    Ecosystem ecosystem = Ecosystem::conda;
    std::string name;
    bool is_virtual = false; ///< a fact of the target: always there, and never installed

    std::vector<Candidate> candidates; ///< newest first, so that a range is a run of neighbours
    Positions preference;              ///< best first
    Rejections rejections;
    std::vector<std::string> sources;  ///< those that list it
    std::vector<Package*> conda_twins; ///< of a project: the conda packages that can install it
    std::exception_ptr failure;        ///< why it could not be listed; matters only if it is needed

    std::vector<std::string> extras; ///< all that were ever needed, in that order
    std::size_t loads = 0;           ///< how often a solve chose a candidate that was not loaded
};

} // namespace lockstep::resolver
