#include "cli/build_host.hpp"

#include "base/text.hpp"

namespace lockstep::cli {

bool no_build(const Invocation& invocation) {
    const std::string setting = to_lower(variable(invocation.variables(), "LOCKSTEP_NO_BUILD"));
    const bool off = setting.empty() || setting == "0" || setting == "false" || setting == "no" ||
                     setting == "off";
    return invocation.has("--no-build") || !off;
}

BuildHost build_host(const Invocation& invocation) {
    return {.cache_dir = invocation.cache_dir(),
            .variables = invocation.variables(),
            .offline = invocation.offline(),
            .no_build = no_build(invocation)};
}

} // namespace lockstep::cli
