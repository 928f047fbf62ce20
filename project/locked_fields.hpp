#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

// For tables and messages, which show a blank where a lock has nothing.

/// A local folder's file has no name, no hash and the size 0.
inline const LockedFile& file_or_blank(const LockedPackage& package) {
    static const LockedFile blank;
    return package.file() != nullptr ? *package.file() : blank;
}

inline std::string python_or_blank(const LockedTarget& target) {
    return target.python ? target.python->str() : "";
}

} // namespace lockstep
