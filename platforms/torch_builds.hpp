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

struct TomlValue;

/// Reads the rows of `[[torch-builds]]`, whose keys are the members of TorchBuild with `-` for
/// `_`. `release`, `variant` and `platform` may be lists, which give a row for each combination.
/// Throws Error with the file and line.
std::vector<TorchBuild> read_torch_builds(const TomlValue& rows);
TomlValue write_torch_builds(const std::vector<TorchBuild>& builds);

/// Reads compute capabilities written as `8.0`, `sm_80` or `80`, and sorts them.
std::vector<Level> read_capabilities(const TomlValue& list);
std::vector<std::string> to_strings(const std::vector<Level>& levels);

} // namespace lockstep
