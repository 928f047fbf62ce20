#pragma once

#include "base/url.hpp"

#include <string>
#include <vector>

namespace lockstep {

/// An extra index or a find-links location that pip or uv has on this machine.
struct ExtraSource {
    Url url;
    std::string origin; ///< the file or variable that names it, for messages
    bool is_find_links = false;
};

/// How pip and uv would look for packages otherwise than a target does.
struct UnlistedSources {
    std::vector<ExtraSource> sources; ///< without their logins
    std::string no_index;             ///< the file or variable that turns indexes off, or ""
};

} // namespace lockstep
