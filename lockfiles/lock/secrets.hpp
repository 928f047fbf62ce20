#pragma once

#include "base/error.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Throws Error if the address of a package spells out a secret. After a manifest that has none,
/// that is one which another package's requirements gave.
void reject_secrets_of_packages(const LockedTarget& target);

enum class Copied { addresses, everything };

/// The failure to copy `target` into `holder`, such as "a pack", if what is copied spells out a
/// secret. `lock` writes none, but a lock may be of any age.
std::optional<Error> secret_in_lock(const LockedTarget& target, std::string_view holder,
                                    Copied copied = Copied::everything);
/// Throws that failure, if there is one.
void reject_secrets_in_lock(const LockedTarget& target, std::string_view holder,
                            Copied copied = Copied::everything);

} // namespace lockstep
