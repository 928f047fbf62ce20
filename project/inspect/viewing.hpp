#pragma once

#include "compare/variance/releases.hpp"
#include "lockfiles/lock/graph.hpp"
#include "project/session.hpp"

namespace lockstep {

/// The names of the manifest's targets, or else of the locked packages. Nothing where there is no
/// readable project, since a completion must not complain.
std::set<std::string> names_in_project(bool of_targets, const Session& session);

/// The section that `list`, `tree` and `why` show: the one asked for, the only one, or the best
/// fit for this machine. Warns if the manifest has changed since it was locked.
LockedTarget viewed_section(const Session& session);

/// The packages that a name means. Throws Error, with the nearest name, if there is none.
std::vector<const LockedPackage*> named_packages(const LockedTarget& section,
                                                 const std::string& name);

/// Throws Error, with the option that takes it, for a package that only other groups need.
void require_in_part(const LockedTarget& whole, const LockedTarget& part, const std::string& name);

/// Nothing if the sources cannot be asked: the lock's own answer stands without them.
std::optional<std::vector<variance::PassedOver>>
newer_versions(const LockedTarget& section, const LockedPackage& package, const Session& session);

/// The graph cut down to trees: each package is opened once, where it is nearest to a root.
class Forest {
public:
    struct Position {
        const LockedPackage* parent = nullptr;
        std::uint64_t depth = 0;
    };

    /// From the packages that `root` names. Without it, from the requests and then from whatever
    /// the solve added on its own.
    Forest(const DependencyGraph& graph, const LockedTarget& section,
           const std::optional<std::string>& root);

    const std::vector<const LockedPackage*>& roots() const { return roots_; }
    /// Where each package that the roots reach is opened.
    const std::map<const LockedPackage*, Position>& positions() const { return positions_; }

private:
    void add_roots(const DependencyGraph& graph, const std::vector<const LockedPackage*>& packages);

    std::vector<const LockedPackage*> roots_;
    std::map<const LockedPackage*, Position> positions_;
};

} // namespace lockstep
