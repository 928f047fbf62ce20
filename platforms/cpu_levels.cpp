#include "platforms/cpu_levels.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

struct CpuLevel {
    std::string_view name;
    std::string_view other_names;
    bool is_power;
    unsigned rank;
};

constexpr std::array<CpuLevel, 6> cpu_levels{{
    {"", "x86_64 x86_64_v1 aarch64 arm64 ppc64le power8 power8le baseline", false, 0},
    {"x86_64_v2", "v2 sse4.2", false, 1},
    {"x86_64_v3", "v3 avx2", false, 2},
    {"x86_64_v4", "v4 avx512 avx_512", false, 3},
    {"power9le", "power9", true, 1},
    {"power10le", "power10", true, 2},
}};

const CpuLevel* find_level(std::string_view name) {
    return first_where(cpu_levels, [&](const CpuLevel& level) {
        return level.name == name || contains(split_words(level.other_names), name);
    });
}

} // namespace

std::string parse_cpu_level(std::string_view text) {
    if (const CpuLevel* level = find_level(replace_all(to_lower(trim(text)), "-", "_"))) {
        return std::string(level->name);
    }
    std::vector<std::string> names;
    for (const CpuLevel& level : cpu_levels) {
        if (!level.name.empty()) {
            names.emplace_back(level.name);
        }
    }
    throw Error(ErrorCode::invalid_input, fmt::format("unknown CPU level `{}`", text), {},
                "the levels are " + list_in_words(names) + "; `lockstep probe` prints a machine's");
}

bool is_cpu_level_of(Platform platform, std::string_view level) {
    const CpuLevel* found = find_level(level);
    if (found == nullptr || found->rank == 0) {
        return found != nullptr;
    }
    return found->is_power ? platform == Platform::linux_ppc64le
                           : to_string(platform).ends_with("-64");
}

unsigned cpu_rank(std::string_view level) {
    const CpuLevel* found = find_level(level);
    return found == nullptr ? 0 : found->rank;
}

} // namespace lockstep
