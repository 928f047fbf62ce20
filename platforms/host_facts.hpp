#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep {

/// What code that chooses a target may ask about the machine that it runs on. platforms/probe/
/// answers.
class HostFacts {
public:
    virtual ~HostFacts() = default;

    /// The platform, glibc and CPU level alone, which cost nothing.
    virtual TargetFacts basic_facts() const = 0;
    /// The same with the accelerators. Waking a GPU driver can take a second.
    virtual TargetFacts facts() const = 0;
    /// The file that stands in for this machine, or "".
    virtual std::string described_by() const = 0;
};

} // namespace lockstep
