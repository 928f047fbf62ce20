#pragma once

#include "platforms/target_facts.hpp"

namespace lockstep::interop {

/// A condition on the platform in an environment file, such as `linux and not aarch64`.
struct Selector {
    std::string text;       ///< in lowercase
    unsigned platforms = 0; ///< a bit for each Platform on which it holds

    /// Nothing if the text is no such condition.
    static std::optional<Selector> parse(std::string_view text);
    bool selects(Platform platform) const { return (platforms & bit(platform)) != 0; }
    static constexpr unsigned bit(Platform platform) {
        return 1U << static_cast<unsigned>(platform);
    }
};

} // namespace lockstep::interop
