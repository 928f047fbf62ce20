#pragma once

#include "base/variables.hpp"

#include <string>
#include <vector>

namespace lockstep::bench {

/// Tells whether two runs of a script had the same arguments, which a report must not show, since
/// any of them may be a secret. Those known to be one do not enter it. Empty for no arguments.
std::string arguments_digest(const std::vector<std::string>& arguments, const Variables& user);

} // namespace lockstep::bench
