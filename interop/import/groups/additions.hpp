#pragma once

#include "interop/import/import.hpp"

// What a part of a file adds to an Import, and how that is put into it.

namespace lockstep::interop {

/// Settings by the name of a target, with nothing shared.
using SettingsByTarget = std::map<std::string, ImportedSettings>;

/// All that each target of the scope gets.
SettingsByTarget settings_by_target(const Import& import, const ImportScope& scope);

/// Takes the requests that `base` has out of `part`.
void subtract_requests(ImportedSettings& part, const ImportedSettings& base);
/// Takes the pins, indexes and other entries that say no more than `present` out of `part`.
void subtract_entries(ImportedSettings& part, const ImportedSettings& present);

// In both, what every target adds alike becomes shared.
/// Makes the requests of `added` a group.
void add_group(Import& import, const std::string& name, const SettingsByTarget& added);
/// Adds the pins, sources and build settings, which ask for nothing.
void add_entries(Import& import, const SettingsByTarget& added);

} // namespace lockstep::interop
