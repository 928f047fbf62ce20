#pragma once

#include "compare/diff/factors.hpp"

namespace lockstep::diff {

/// A request, or a package's requirement, that applies on one side.
struct Need {
    const LockedPackage* by = nullptr; ///< null for a request
    std::optional<pypi::Requirement> requirement;
    std::optional<conda::MatchSpec> spec;
    bool is_constraint = false; ///< it limits a package without bringing it in

    /// The requirement or spec as text, without the marker.
    std::string text() const;
};

/// A file that a side has, or that a source offers, with all that decides who can install it.
struct Artifact {
    PackageName name;
    PackageVersion version;
    std::optional<PackageName> project; ///< the Python project that it installs
    SourceName source;
    bool is_direct = false; ///< it is named by its address, and so is in no source's list
    LockedFile file;
    Spelt<pypi::SpecifierSet> requires_python;
    std::optional<conda::Record> record; ///< only for a conda package

    static Artifact of(const LockedPackage& package);
    Ecosystem ecosystem() const { return record ? Ecosystem::conda : Ecosystem::pypi; }
};

/// A reason why a side cannot have a file.
struct Obstacle {
    Factor factor = Factor::unknown;
    std::string predicate; ///< ends a sentence about it: "needs glibc 2.28 and `old` has 2.17"
    /// How far it is likely to hold for the other files of the same release.
    enum class Reach { file, likely_release, release } reach = Reach::release;
    const Need* need = nullptr;
};

/// What one side demands of a package, going by its records. It points into the snapshot.
class Circumstances {
public:
    explicit Circumstances(const Snapshot& side);
    Circumstances(const Circumstances&) = delete;
    Circumstances& operator=(const Circumstances&) = delete;

    const Snapshot& side() const { return side_; }
    /// The side's Python. Nothing unless both that and the platform are known.
    const std::optional<pypi::Version>& python() const { return python_; }
    /// The needs that name the package, requests first.
    std::vector<const Need*> needs(const LockedPackage& package) const;
    /// What keeps a file from this side. The file may be another side's, or a source's.
    std::vector<Obstacle> obstacles(const Artifact& artifact) const;

private:
    void add_needs();
    std::vector<const Need*> needs(Ecosystem ecosystem, const PackageName& name,
                                   const PackageName* project) const;
    void check_wheel(const Artifact& artifact, std::vector<Obstacle>& found) const;
    void check_conda(const conda::Record& record, std::vector<Obstacle>& found) const;
    void check_needs(const Artifact& artifact, std::vector<Obstacle>& found) const;
    Obstacle other_platform() const;
    Obstacle other_python() const;

    const Snapshot& side_;
    std::optional<pypi::Version> python_;
    std::vector<Need> needs_;
    std::map<std::pair<Ecosystem, std::string>, std::vector<const Need*>> needs_by_name_;
    std::set<std::string> platform_tags_;
    std::set<std::string> python_tags_; ///< each `interpreter-abi`
};

} // namespace lockstep::diff
