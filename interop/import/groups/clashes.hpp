#pragma once

#include "interop/import/import.hpp"

// What the settings of two readings of a file show, without a solve, of whether one solve can hold
// both. Each function takes all that one target gets, and gives words such as "`torch`", or "".

namespace lockstep::interop {

/// A package of which the two want different versions, builds or sources.
std::string disputed_package(const ImportedSettings& one, const ImportedSettings& other,
                             const TargetSpec& target);

/// A setting that holds for a whole target, and that `part` would change.
std::string changed_setting(const ImportedSettings& present, const ImportedSettings& part,
                            const TargetSpec& target);

/// A package that the requests keep from its newest release.
std::string held_back_package(const ImportedSettings& settings);

/// Whether `pin` allows no file that `other` does not.
bool narrows(const Pin& pin, const Pin& other);

} // namespace lockstep::interop
