#include "platforms/target_facts.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

struct PlatformName {
    Platform platform;
    std::string_view name;
    std::string_view other_names; ///< what other tools call it
};

constexpr std::array<PlatformName, 6> platform_names{{
    {Platform::linux_64, "linux-64", "linux linux64 linux-x86-64 linux-amd64 x86-64 amd64"},
    {Platform::linux_aarch64, "linux-aarch64", "linux-arm64 aarch64"},
    {Platform::linux_ppc64le, "linux-ppc64le", "ppc64le power"},
    {Platform::osx_64, "osx-64", "osx-x86-64 macos-64 macos-x86-64"},
    {Platform::osx_arm64, "osx-arm64", "macos-arm64 osx-aarch64 mac macos"},
    {Platform::win_64, "win-64", "windows win64 win-amd64"},
}};

} // namespace

std::string to_string(Platform platform) {
    return std::string(platform_names.at(static_cast<std::size_t>(platform)).name);
}

Platform parse_platform(std::string_view text) {
    const std::string wanted = replace_all(to_lower(trim(text)), "_", "-");
    std::vector<std::string> names;
    std::optional<std::string> meant;
    for (const PlatformName& row : platform_names) {
        if (row.name == wanted) {
            return row.platform;
        }
        names.emplace_back(row.name);
        if (contains(split_words(row.other_names), wanted)) {
            meant = row.name;
        }
    }
    meant = meant ? meant : nearest(wanted, names);
    throw Error(ErrorCode::invalid_input, fmt::format("unknown platform `{}`", text), {},
                meant ? "did you mean `" + *meant + "`?"
                      : "the platforms are " + list_in_words(names));
}

bool is_macos(Platform platform) {
    return platform == Platform::osx_64 || platform == Platform::osx_arm64;
}

bool is_linux(Platform platform) {
    return platform == Platform::linux_64 || platform == Platform::linux_aarch64 ||
           platform == Platform::linux_ppc64le;
}

Level Level::parse(std::string_view text) {
    const auto parts = split(trim(text), '.');
    std::array<unsigned, 3> numbers{};
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const auto number = parse_unsigned(parts[i]);
        // Tags are listed for every level below a target's, so the numbers must stay small.
        if (i >= numbers.size() || !number || (i < 2 && *number > 999)) {
            throw Error(ErrorCode::invalid_input, fmt::format("invalid version `{}`", text), {},
                        "write two numbers with a dot, such as \"2.28\" or \"12.8\"");
        }
        numbers.at(i) = static_cast<unsigned>(*number);
    }
    return {numbers[0], numbers[1]};
}

std::string Level::str() const {
    return fmt::format("{}.{}", major, minor);
}

bool poplar_sdk_matches(std::string_view wanted, std::string_view version) {
    if (wanted == any_poplar_sdk) {
        return !version.empty();
    }
    return version.starts_with(wanted) &&
           (version.size() == wanted.size() || !is_digit(version[wanted.size()]));
}

} // namespace lockstep
