#pragma once

#include "install/plan/request.hpp"
#include "project/locking.hpp"
#include "resolver/resolve.hpp"

namespace lockstep {

/// Runs source packages' code for one target, where this machine can and may.
class BackendRunner {
public:
    BackendRunner(const BuildHost& host, PackageSupply supply)
        : host_(host), supply_(std::move(supply)) {}

    /// Why no code can be run for the target, as a clause; "" if it can.
    std::string obstacle(const LockedTarget& target);
    /// Throws Error, with the manifest lines that make it needless, if there is an obstacle.
    void check_can_read(const LockedTarget& target, const LockedPackage& package);

    // Each needs the package's build environment, and that there is no obstacle.
    std::vector<pypi::Requirement> requirements(const LockedTarget& target,
                                                const LockedPackage& package) const;
    /// Checked against the package's name and version.
    pypi::Metadata metadata(const LockedTarget& target, const LockedPackage& package) const;

private:
    const BuildHost& host_;
    PackageSupply supply_;
};

} // namespace lockstep
