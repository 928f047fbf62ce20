#pragma once

#include "base/process.hpp"
#include "platforms/target_facts.hpp"

namespace lockstep {

/// Looks at this machine. Each answer is worked out when it is asked for, because waking a GPU
/// driver can take a second.
class HostProbe {
public:
    explicit HostProbe(Variables variables);

    /// The platform, glibc and CPU level alone, which cost nothing.
    TargetFacts basic_facts() const;
    /// The same with the accelerators.
    TargetFacts facts() const;

private:
    Variables variables_;
};

} // namespace lockstep
