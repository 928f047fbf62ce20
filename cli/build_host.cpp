#include "cli/build_host.hpp"

#include "base/text.hpp"

namespace lockstep::cli {

BuildHost build_host(const Invocation& invocation) {
    return {.cache = invocation.cache(),
            .variables = invocation.variables,
            .offline = invocation.offline,
            .no_build = invocation.no_build};
}

} // namespace lockstep::cli
