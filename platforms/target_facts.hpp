// platforms/: what a kind of machine can run. Apart from probe/, it is values and tables.
//
// TargetFacts describes the machines of a target. The rest answers questions about such facts:
//   acceptance     which wheel tags, marker values and virtual conda packages they have
//   cpu_levels     the names and order of instruction sets
//   numerics       the variables that `numerics = "strict"` sets
//   torch_builds   the table of torch's releases and variants, from torch_builds.toml
//   torch_choice   which of those variants suits a target, and why the others do not
//
// probe/ is a library of its own, and works out the facts of the present machine: its
// processor, GPUs, Slurm job and hazardous variables. Pure code sees it through HostFacts.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

enum class Platform { linux_64, linux_aarch64, linux_ppc64le, osx_64, osx_arm64, win_64 };

/// conda's name for it, such as `linux-64`.
std::string to_string(Platform platform);
/// Throws Error with the nearest known name.
Platform parse_platform(std::string_view text);
bool is_linux(Platform platform);
bool is_macos(Platform platform);

/// A version of two numbers: of glibc, macOS, CUDA, ROCm, a compute capability or a release series.
struct Level {
    unsigned major = 0;
    unsigned minor = 0;

    /// Reads `12`, `12.8` or `12.8.1`, dropping any third number. Throws Error.
    static Level parse(std::string_view text);
    std::string str() const;
    auto operator<=>(const Level&) const = default;
};

/// What a target promises about its machines. Never read from the host while locking.
struct TargetFacts {
    Platform platform = Platform::linux_64;
    std::optional<Level> glibc; ///< always set on Linux
    std::optional<Level> macos; ///< always set on macOS
    std::string cpu;            ///< an archspec name such as `x86_64_v3`; empty for the baseline
    std::optional<Level> cuda;  ///< the newest CUDA that the driver supports
    std::vector<Level> gpu;     ///< compute capabilities that must work, sorted
    std::optional<Level> rocm;
    std::string ipu; ///< the version of the Poplar SDK, `any`, or empty

    bool operator==(const TargetFacts&) const = default;
};

/// What `ipu = true` stands for: IPUs with any version of the Poplar SDK.
inline constexpr std::string_view any_poplar_sdk = "any";
/// Whether an SDK such as `3.4.0+1507` is what a target's `ipu`, such as `3.4`, asks for.
bool poplar_sdk_matches(std::string_view wanted, std::string_view version);

} // namespace lockstep
