#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// What is to have one version on every target: a Python project, whether a wheel or a conda
/// package installs it, or a conda package that installs none.
struct Subject {
    Ecosystem ecosystem = Ecosystem::pypi;
    std::string name;

    static Subject of(const LockedPackage& package);
    /// A version as targets compare it: a project's is read by PEP 440, without its local part.
    PackageVersion release(const PackageVersion& version) const;
    auto operator<=>(const Subject&) const = default;
};

/// What the other targets ask of one subject. It holds wherever the subject is absent.
struct Wish {
    enum class Relation { same, at_most, above };

    Subject subject;
    Relation relation = Relation::same;
    PackageVersion release;
    /// A binding wish rules the other candidates out. Otherwise they only rank last.
    bool is_binding = false;

    bool allows(const PackageVersion& other) const;
    bool operator==(const Wish&) const = default;
};

/// What a solve must know to bring its target into line with others.
struct Alignment {
    /// What the target gets by itself. It sets the limits: no further source build, CPU build or
    /// pre-release, and no release that is over a year older.
    const LockedTarget* alone = nullptr;
    /// The sections of the whole group. A package that the target builds from source anyway may
    /// move to a release of theirs, and to no other, whose code would have to be run to judge it.
    std::vector<const LockedTarget*> group{};
    std::vector<Wish> wishes{};
    /// Releases for which the solution is to say why it does not hold them.
    std::vector<Wish> questions{};
};

} // namespace lockstep
