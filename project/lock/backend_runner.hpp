#pragma once

#include "install/plan/request.hpp"

namespace lockstep {

/// Runs source packages' code for one target, where this machine can and may.
class BackendRunner {
public:
    /// `python` is for `interpreter = "system"`; if it is empty, PATH is searched.
    BackendRunner(PackageSupply supply, std::string python)
        : supply_(std::move(supply)), python_(std::move(python)) {}

    /// Why no code can be run for the target, as a clause; "" if it can.
    std::string obstacle(const LockedTarget& target);
    /// Throws Error, with the manifest lines that make it needless, if there is an obstacle.
    void check_can_read(const LockedTarget& target, const LockedPackage& package);

    // Each needs the package's build environment, and that there is no obstacle.
    std::vector<pypi::Requirement> requirements(const LockedTarget& target,
                                                const LockedPackage& package) const;

    pypi::Metadata metadata(const LockedTarget& target, const LockedPackage& package) const;

private:
    PackageSupply supply_;
    std::string python_;
};

} // namespace lockstep
