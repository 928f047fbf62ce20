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

/// The order of a sum depends on the number of threads. Each library has a variable of its own that
/// overrides OpenMP's.
constexpr std::array thread_variables{"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"};

constexpr std::array strict_rows{
    // Each of these would let a library take fewer threads.
    StrictRow{Hardware::all, "OMP_DYNAMIC", "false"},
    StrictRow{Hardware::all, "MKL_DYNAMIC", "false"},
    StrictRow{Hardware::all, "OMP_THREAD_LIMIT", std::nullopt},
    StrictRow{Hardware::all, "MKL_DOMAIN_NUM_THREADS", std::nullopt},

    // This decides the order of a set of strings.
    StrictRow{Hardware::all, "PYTHONHASHSEED", "0"},
    StrictRow{Hardware::all, "ONEDNN_DEFAULT_FPMATH_MODE", "STRICT"},

    StrictRow{Hardware::x86, "ATEN_CPU_CAPABILITY", "avx2"},
    StrictRow{Hardware::x86, "ONEDNN_MAX_CPU_ISA", "AVX2"},
    // The only fixed path that MKL keeps on AMD's CPUs.
    StrictRow{Hardware::x86, "MKL_CBWR", "COMPATIBLE"},
    // The MKL inside torch's wheels ignores MKL_CBWR for `sqrt` and `log`, and starts them from
    // approximate reciprocals, whose bits differ between makers. This picks its kernels that do
    // not.
    StrictRow{Hardware::x86, "MKL_VML_DEBUG_CPU_TYPE", "1"},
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

/// How the releases of NumPy from `since` on are held to one level of instructions.
struct NumpyRow {
    Hardware scope;
    Level since;
    const char* variable;
    const char* features;
};

constexpr const char* numpy_allows = "NPY_ENABLE_CPU_FEATURES";
constexpr const char* numpy_bars = "NPY_DISABLE_CPU_FEATURES";

/// Newest first. NumPy passes over a name that it does not know, and refuses both variables at
/// once.
constexpr std::array numpy_rows{
    NumpyRow{Hardware::x86, {2, 4}, numpy_allows, "X86_V3"},
    NumpyRow{Hardware::x86, {1, 26}, numpy_allows, "SSSE3 SSE41 POPCNT SSE42 AVX F16C FMA3 AVX2"},
    NumpyRow{Hardware::x86,
             {1, 19},
             numpy_bars,
             "AVX512F AVX512CD AVX512_KNL AVX512_KNM AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL "
             "AVX512_SPR"},
    NumpyRow{Hardware::arm, {1, 26}, numpy_allows, "ASIMD"},
    NumpyRow{Hardware::power, {1, 26}, numpy_allows, "VSX2 VSX3"},
    NumpyRow{Hardware::power, {1, 23}, numpy_bars, "VSX4"},
};

std::vector<StrictVariable> numpy_variables(Hardware scope, std::optional<Level> numpy) {
    const NumpyRow* row = first_where(numpy_rows, [&](const NumpyRow& each) {
        return each.scope == scope && numpy && *numpy >= each.since;
    });
    std::vector<StrictVariable> both{{numpy_allows, std::nullopt}, {numpy_bars, std::nullopt}};
    for (StrictVariable& one : both) {
        if (row != nullptr && one.variable == row->variable) {
            one.value = row->features;
        }
    }
    return both;
}

} // namespace

std::vector<StrictVariable> strict_numerics(const TargetFacts& target, unsigned threads,
                                            std::optional<Level> numpy) {
    const std::array scopes{Hardware::all, architecture_of(target.platform).scope,
                            target.cuda ? Hardware::cuda : Hardware::all,
                            target.rocm ? Hardware::rocm : Hardware::all};
    std::vector<StrictVariable> chosen = numpy_variables(scopes[1], numpy);
    for (const char* name : thread_variables) {
        chosen.push_back({name, std::to_string(threads)});
    }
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
