#include "deploy/image/defaults.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::deploy {

std::string default_image_prefix(const TargetSpec& spec) {
    return "/opt/lockstep/" + spec.name;
}

std::string suitable_base(const TargetSpec& spec) {
    if (spec.interpreter == Interpreter::system) {
        const bool plain = std::ranges::all_of(spec.python, [](char c) { //
            return is_digit(c) || c == '.';
        });
        return plain && !spec.python.empty() ? fmt::format("python:{}-slim", spec.python) : "";
    }
    // The oldest that will do, since newer ones ask more of the CPU and the kernel.
    constexpr std::array<std::pair<Level, const char*>, 4> bases{{
        {{2, 28}, "almalinux:8"},
        {{2, 34}, "almalinux:9"},
        {{2, 36}, "buildpack-deps:bookworm-curl"},
        {{2, 41}, "buildpack-deps:trixie-curl"},
    }};
    for (const auto& [glibc, name] : bases) {
        if (spec.facts.glibc <= glibc) {
            return name;
        }
    }
    return "";
}

std::string oci_architecture(Platform platform) {
    return platform == Platform::linux_aarch64   ? "arm64"
           : platform == Platform::linux_ppc64le ? "ppc64le"
                                                 : "amd64";
}

void require_linux_target(const TargetSpec& spec) {
    if (!is_linux(spec.facts.platform)) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("target `{}` cannot go into a container or image", spec.name),
                    {fmt::format("it is for `{}`, and those hold Linux programs",
                                 to_string(spec.facts.platform))},
                    "name a Linux target with `--target`");
    }
}

bool is_image_name(std::string_view text) {
    return is_word(text, "._-/:@") && is_alphanumeric(text[0]);
}

std::string image_tag(const std::string& given, const TargetSpec& spec) {
    if (given.empty()) {
        return "lockstep:" + spec.name;
    }
    const std::size_t colon = given.find(':', given.rfind('/') + 1);
    const std::string name = given.substr(0, colon);
    const std::string tag = colon == std::string::npos ? "latest" : given.substr(colon + 1);
    const auto is_part = [](std::string_view part) {
        return !part.empty() && is_alphanumeric(part.front()) && is_alphanumeric(part.back());
    };
    if (!is_image_name(given) || given.find('@') != std::string::npos || name != to_lower(name) ||
        !std::ranges::all_of(split(name, '/'), is_part) || !is_image_name(tag) ||
        tag.find(':') != std::string::npos || tag.size() > 128) {
        throw Error(ErrorCode::usage, fmt::format("`{}` cannot name an image", given), {},
                    "write `NAME` or `NAME:TAG`, with the name in lowercase: `my-lab/torch:2.10`");
    }
    return name + ':' + tag;
}

} // namespace lockstep::deploy
