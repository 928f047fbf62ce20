#pragma once

#include "base/variables.hpp"
#include "fetch/http/tool_network.hpp"

#include <chrono>
#include <string>
#include <string_view>

namespace lockstep::fetch {

/// What the environment, and another tool, say about reaching the network.
struct NetworkSettings {
    std::chrono::milliseconds silence{30'000};
    std::chrono::milliseconds first_retry_delay{250};
    unsigned retries = 4;
    std::string http_proxy;
    std::string https_proxy;
    std::string no_proxy;
    std::string certificate_file;
    std::string certificate_folder; ///< several are separated by colons
    std::string certificate_text;   ///< two bundles joined, in place of `certificate_file`
    ToolNetwork tool;

    /// Throws Error for a value that makes no sense.
    static NetworkSettings from(const Variables& variables, const ToolNetwork& tool);
};

} // namespace lockstep::fetch
