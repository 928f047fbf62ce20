#pragma once

#include "cache/cache.hpp"

namespace lockstep {

struct FetchSettings {
    Cache cache;
    std::vector<std::string> mirrors; ///< each `NAME=URL`, from the command line
    bool offline = false;
    bool no_config = false;
    bool refresh = false; ///< revalidate even the replies that the server declared fresh
    Variables variables;
};

} // namespace lockstep
