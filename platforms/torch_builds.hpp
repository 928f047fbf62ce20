#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep {

/// One row of the variant table: how a torch release was built for a platform.
struct TorchBuild {
    Level release;       ///< the series, such as 2.10
    std::string variant; ///< `cpu`, `cu128`, `rocm7.1`
    Platform platform = Platform::linux_64;
    std::optional<Level> glibc; ///< the oldest that its wheels run on
    std::vector<Level> gpu;     ///< the compute capabilities that it was compiled for
    bool ptx = false;           ///< whether it also runs on every capability above the last
    bool on_pypi = false;       ///< whether PyPI's wheel is this build

    bool operator==(const TorchBuild&) const = default;
};

} // namespace lockstep
