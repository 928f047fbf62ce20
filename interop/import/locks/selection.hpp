#pragma once

#include "interop/import/locks/foreign_lock.hpp"

namespace lockstep::interop::locks {

/// A package that a target installs.
struct Chosen {
    const LockEntry* entry = nullptr;
    const PackageFile* file = nullptr; ///< null for a checkout, or where no file fits the target
    std::vector<std::string> extras;
    std::vector<std::string> requirements; ///< PEP 508; markers may be false for the target

    bool lacks_file() const { return file == nullptr && !entry->files.empty(); }
};

/// What the lock's own tool would install on one target. It points into the lock.
struct Selection {
    std::string refusal; ///< why the lock does not serve the target, or ""
    std::string python;  ///< a `python` setting; empty if the lock has no Python
    const PlatformSolve* solve = nullptr;
    std::vector<Chosen> packages; ///< in the lock's order
    /// The project's own, where the lock records them. A marker never reads `extra`.
    std::vector<pypi::Requirement> requests;
    /// The extras and groups that were not chosen.
    std::vector<Part> other_parts;
};

/// The extras and groups that `scope` takes. Throws Error for one that the lock lacks.
std::set<Part> chosen_parts(const ForeignLock& lock, const ImportScope& scope);

/// Reads the extras, groups and environment of `scope`, but not its targets. A universal lock is
/// read for the Python that `python_for` gives. Throws Error for a part that the lock lacks, parts
/// that conflict, and a lock that gives one name two packages. In a pixi.lock, a group is a further
/// environment.
Selection select(const ForeignLock& lock, const TargetSpec& target, const ImportScope& scope);

/// The target's Python if all the locks allow it, else the allowed one for which they have most
/// wheels. Gives a `python` setting without a range, or "" if they share no Python.
std::string python_for(const std::vector<const ForeignLock*>& locks, const TargetSpec& target,
                       const ImportScope& scope);

/// The solve that suits a target best, or null. pixi may solve one platform twice, for machines
/// with and without CUDA.
const PlatformSolve* solve_for(const ForeignLock& lock, const TargetSpec& target,
                               const std::string& environment);

/// The pixi environment that `scope` means, or "" for another format. Throws Error.
std::string environment_of(const ForeignLock& lock, const ImportScope& scope);

/// Those of lockstep's platforms that the environment was solved for; "" stands for every
/// environment. Empty for a lock that serves any platform.
std::vector<Platform> platforms_of(const ForeignLock& lock, const std::string& environment);

/// "the extra `a` and the groups `b` and `c`".
std::string parts_in_words(const std::vector<Part>& parts);

} // namespace lockstep::interop::locks
