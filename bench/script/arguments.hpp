#pragma once

#include "base/variables.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::bench {

/// Tells whether two runs of a script had the same arguments, which a report must not show, since
/// any of them may be a secret. Those known to be one do not enter it. Empty for no arguments.
std::string arguments_digest(const std::vector<std::string>& arguments, const Variables& user);

/// A script's path or argument as the runner gets it: in hexadecimal, since it may hold any byte.
std::string script_word(std::string_view bytes);

} // namespace lockstep::bench
