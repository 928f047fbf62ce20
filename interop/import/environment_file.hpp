#pragma once

#include "interop/import/selectors.hpp"
#include "interop/import/spec_reading.hpp"

namespace lockstep::interop {

/// One value of an environment file.
struct EnvironmentEntry {
    enum class Kind { channel, conda, pip, variable, platform, unknown_key };

    Kind kind = Kind::conda;
    std::string text; ///< for a variable, its name
    SpecPlace place;
    std::vector<Selector> selectors{}; ///< all must hold
    std::string value{};               ///< a variable's, or an unknown key's
    std::string odd_selector{};        ///< a comment that only looks like a selector
};

/// The entries of an environment.yml, in order. Throws Error with `file` and the line.
std::vector<EnvironmentEntry> parse_environment_file(std::string_view text,
                                                     const std::string& file);

} // namespace lockstep::interop
