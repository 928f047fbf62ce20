#pragma once

#include "base/json.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Which packages of a section meet a need. It points into the section, which must outlive it.
class Providers {
public:
    using Packages = std::vector<const LockedPackage*>;

    explicit Providers(const LockedTarget& target);

    Packages of_conda_name(const std::string& name) const;
    /// Of several conda packages of one project, those that stand in for it.
    Packages of_project(const std::string& project) const;

private:
    std::map<std::string, Packages> by_conda_name_;
    std::map<std::string, Packages> by_project_;
};

/// Whether these requests of the target bring in conda's Python, which they need not name.
bool brings_python(const TargetSpec& spec, const Requests& requests);

/// Which package of a section needs which. It points into the section, which must outlive it.
class DependencyGraph {
public:
    struct Edge {
        const LockedPackage* from = nullptr; ///< null for a request of the manifest
        const LockedPackage* to = nullptr;
        std::string requirement; ///< as `from` states it, without a marker
    };

    explicit DependencyGraph(const LockedTarget& target);

    /// In the order of the lock. Null stands for the manifest.
    std::vector<const Edge*> dependencies(const LockedPackage* package) const;
    /// The manifest's request first.
    std::vector<const Edge*> dependents(const LockedPackage& package) const;
    /// The last edge of a shortest path from the manifest, or null if there is no path. These edges
    /// form a tree, whatever cycles the graph has.
    const Edge* nearest_dependent(const LockedPackage& package) const;
    /// The packages on that path, from the requested one to this one; empty if there is none.
    std::vector<const LockedPackage*> path_to(const LockedPackage& package) const;

private:
    std::vector<Edge> edges_; ///< sorted by `from`, then `to`
    std::map<const LockedPackage*, std::size_t> nearest_;
};

/// The packages that a user's name means, be it a conda name or a PyPI name in any spelling.
std::vector<const LockedPackage*> find_packages(const LockedTarget& target, std::string_view name);

/// A package as `list --json` prints it.
Json package_record(const LockedPackage& package);

} // namespace lockstep
