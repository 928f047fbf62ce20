#pragma once

#include "cli/invocation.hpp"
#include "project/locking.hpp"

namespace lockstep::cli {

BuildHost build_host(const Invocation& invocation);

} // namespace lockstep::cli
