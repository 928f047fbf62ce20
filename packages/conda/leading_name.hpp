#pragma once

#include <string>
#include <string_view>

namespace lockstep::conda {

/// The name with which a dependency in repodata starts: a quick guess, for fetching ahead.
inline std::string leading_name(std::string_view spec) {
    return std::string(spec.substr(0, spec.find_first_of(" =<>!~[")));
}

} // namespace lockstep::conda
