#pragma once

#include "resolver/candidates/package.hpp"
#include "resolver/candidates/rules.hpp"

namespace lockstep::resolver {

/// What the previous lock took for a project, and whether that still comes before all else.
class LockedChoice {
public:
    LockedChoice(const std::string& project, const Rules& rules)
        : rules_(rules), pin_(rules.project_pin(project)) {}

    bool is_file_of(const Candidate& candidate) const;
    /// Whether it is the locked version, local parts aside.
    bool is_release(const pypi::Version& release) const;
    /// A wheel stays. So do an sdist and conda's build, unless the manifest has changed in a way
    /// that may let a wheel in.
    bool keeps(const Candidate& candidate) const;

private:
    bool keeps_sdist() const;
    bool keeps_stand_in(const Candidate& candidate) const;

    const Rules& rules_;
    const LockedPackage* pin_;
};

} // namespace lockstep::resolver
