#include "platforms/numerics.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "platforms/cpu_levels.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

enum class Hardware { all, x86, arm, power, cuda, rocm };

struct StrictRow {
    Hardware scope;
    const char* variable;
    std::optional<const char*> value; ///< nothing to unset
};

constexpr std::array strict_rows{
    // The order of a sum depends on the number of threads. Each library has a variable of its own
    // that overrides OpenMP's.
    StrictRow{Hardware::all, "OMP_NUM_THREADS", "1"},
    StrictRow{Hardware::all, "MKL_NUM_THREADS", "1"},
    StrictRow{Hardware::all, "MKL_DOMAIN_NUM_THREADS", std::nullopt},
    StrictRow{Hardware::all, "OPENBLAS_NUM_THREADS", "1"},
    StrictRow{Hardware::all, "ONEDNN_DEFAULT_FPMATH_MODE", "STRICT"},

    StrictRow{Hardware::x86, "ATEN_CPU_CAPABILITY", "avx2"},
    StrictRow{Hardware::x86, "ONEDNN_MAX_CPU_ISA", "AVX2"},
    // The only fixed path that MKL keeps on AMD's CPUs.
    StrictRow{Hardware::x86, "MKL_CBWR", "COMPATIBLE"},
    StrictRow{Hardware::x86, "OPENBLAS_CORETYPE", "Haswell"},
    // This decides how a product is split into blocks.
    StrictRow{Hardware::x86, "OPENBLAS_L2_SIZE", "512"},

    StrictRow{Hardware::arm, "ATEN_CPU_CAPABILITY", "default"},
    StrictRow{Hardware::arm, "ONEDNN_MAX_CPU_ISA", "ADVANCED_SIMD"},
    StrictRow{Hardware::arm, "OPENBLAS_CORETYPE", "ARMV8"},

    StrictRow{Hardware::power, "ATEN_CPU_CAPABILITY", "vsx"},
    StrictRow{Hardware::power, "OPENBLAS_CORETYPE", "POWER9"},

    StrictRow{Hardware::cuda, "CUBLAS_WORKSPACE_CONFIG", ":4096:8"},
    StrictRow{Hardware::cuda, "NVIDIA_TF32_OVERRIDE", "0"},
    StrictRow{Hardware::cuda, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", std::nullopt},

    StrictRow{Hardware::rocm, "ROCBLAS_DEFAULT_ATOMICS_MODE", "0"},
};

struct Architecture {
    Hardware scope;
    const char* cpu_level; ///< what the pinned kernels need
    const char* in_words;
};

Architecture architecture_of(Platform platform) {
    if (platform == Platform::linux_aarch64 || platform == Platform::osx_arm64) {
        return {Hardware::arm, "", "NEON"};
    }
    return platform == Platform::linux_ppc64le ? Architecture{Hardware::power, "power9le", "POWER9"}
                                               : Architecture{Hardware::x86, "x86_64_v3", "AVX2"};
}

} // namespace

std::vector<StrictVariable> strict_numerics(const TargetFacts& target) {
    const std::array scopes{Hardware::all, architecture_of(target.platform).scope,
                            target.cuda ? Hardware::cuda : Hardware::all,
                            target.rocm ? Hardware::rocm : Hardware::all};
    std::vector<StrictVariable> chosen;
    for (const StrictRow& row : strict_rows) {
        if (contains(scopes, row.scope)) {
            chosen.push_back({row.variable, row.value});
        }
    }
    return chosen;
}

void check_strict_numerics(const TargetFacts& host) {
    const Architecture architecture = architecture_of(host.platform);
    if (cpu_rank(host.cpu) < cpu_rank(architecture.cpu_level)) {
        throw Error(ErrorCode::unsupported,
                    "this machine's CPU is too old for `numerics = \"strict\"`",
                    {fmt::format("that pins the {} kernels, which need level {}; this CPU has {}",
                                 architecture.in_words, architecture.cpu_level,
                                 host.cpu.empty() ? "the baseline" : host.cpu)},
                    "use a newer node, or set `numerics = \"native\"` for this target");
    }
}

} // namespace lockstep
