#include "platforms/probe/processor.hpp"

#include "base/text.hpp"

#include <array>
#include <cstring>
#include <fstream>
#include <gnu/libc-version.h>
#include <sys/auxv.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace lockstep {
namespace {

using Features = std::vector<std::string>;

Features present(std::initializer_list<std::pair<const char*, bool>> candidates) {
    Features features;
    for (const auto& [name, is_present] : candidates) {
        if (is_present) {
            features.emplace_back(name);
        }
    }
    return features;
}

#if defined(__x86_64__)

constexpr Platform own_platform = Platform::linux_64;

// GCC's checks include whether the kernel saves the wide registers.
std::string cpu_level() {
    return __builtin_cpu_supports("x86-64-v4") != 0   ? "x86_64_v4"
           : __builtin_cpu_supports("x86-64-v3") != 0 ? "x86_64_v3"
           : __builtin_cpu_supports("x86-64-v2") != 0 ? "x86_64_v2"
                                                      : "";
}

Processor describe(const std::filesystem::path& /*root*/) {
    std::array<unsigned, 13> brand{};
    for (std::size_t part = 0; part < 3; ++part) {
        unsigned* words = &brand.at(part * 4);
        __get_cpuid(0x80000002U + part, words, words + 1, words + 2, words + 3);
    }
    std::array<unsigned, 4> extended{};
    __get_cpuid_count(7, 0, extended.data(), &extended[1], &extended[2], &extended[3]);
    constexpr unsigned amx_tile = 1U << 24;
    return {std::string(trim(reinterpret_cast<const char*>(brand.data()))),
            present({{"avx2", __builtin_cpu_supports("avx2") != 0},
                     {"avx512", __builtin_cpu_supports("avx512f") != 0},
                     {"amx", (extended[3] & amx_tile) != 0}})};
}

#else

// The headers of glibc 2.17 lack this name and the bits below, which are the kernel's.
constexpr unsigned long at_hwcap2 = 26;

#if defined(__powerpc64__)

constexpr Platform own_platform = Platform::linux_ppc64le;

std::string cpu_level() {
    constexpr unsigned long isa_3_0 = 0x00800000;
    constexpr unsigned long isa_3_1 = 0x00040000;
    const unsigned long bits = getauxval(at_hwcap2);
    return (bits & isa_3_1) != 0 ? "power10le" : (bits & isa_3_0) != 0 ? "power9le" : "";
}

Processor describe(const std::filesystem::path& /*root*/) {
    constexpr unsigned long vsx = 0x00000080;
    constexpr unsigned long mma = 0x00020000;
    const std::string level = cpu_level();
    const auto* name = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
    const std::string model = name != nullptr ? name : level.empty() ? "power8" : level;
    return {replace_all(replace_all(model, "power", "POWER"), "le", ""),
            present({{"vsx", (getauxval(AT_HWCAP) & vsx) != 0},
                     {"mma", (getauxval(at_hwcap2) & mma) != 0}})};
}

#elif defined(__aarch64__)

constexpr Platform own_platform = Platform::linux_aarch64;

std::string cpu_level() {
    return "";
}

/// Names the server cores by the implementer and part fields of MIDR_EL1.
std::string core_name(const std::filesystem::path& root) {
    std::ifstream file(root / "sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    unsigned long midr = 0;
    file >> std::hex >> midr;
    constexpr std::array<std::pair<unsigned long, const char*>, 6> cores{{
        {0x41d0c, "Neoverse N1"},
        {0x41d40, "Neoverse V1"},
        {0x41d49, "Neoverse N2"},
        {0x41d4f, "Neoverse V2"},
        {0x41d84, "Neoverse V3"},
        {0x46001, "A64FX"},
    }};
    for (const auto& [code, name] : cores) {
        if (code == ((midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff))) {
            return name;
        }
    }
    return "";
}

Processor describe(const std::filesystem::path& root) {
    const unsigned long first = getauxval(AT_HWCAP);
    const unsigned long second = getauxval(at_hwcap2);
    return {core_name(root), present({{"neon", (first & 1UL << 1) != 0},
                                      {"sve", (first & 1UL << 22) != 0},
                                      {"sve2", (second & 1UL << 1) != 0},
                                      {"bf16", (second & 1UL << 14) != 0}})};
}

#else
#error "lockstep runs on x86-64, 64-bit Arm and little-endian Power"
#endif
#endif

} // namespace

TargetFacts running_platform() {
    return {.platform = own_platform,
            .glibc = Level::parse(gnu_get_libc_version()),
            .cpu = cpu_level()};
}

Processor running_processor(const std::filesystem::path& root) {
    return describe(root);
}

} // namespace lockstep
