#pragma once

#include "base/reporter.hpp"
#include "lockfiles/lock.hpp"

namespace lockstep {

/// Warns of each package whose address has a token or a signature in its query. Unlike a password,
/// that is a part of the address, so `holder`, a file that others will get, has it too.
void warn_of_secret_queries(const LockedTarget& target, std::string_view holder,
                            Reporter& reporter);

} // namespace lockstep
