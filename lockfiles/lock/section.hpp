#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// The key of the table that closes a section and holds its digest.
inline constexpr std::string_view section_end = "end";

/// A section's values, without its digest.
TomlValue write_section(const LockedTarget& target);

/// Reads the section whose name is the table's key, and leaves its digest unchecked. Throws Error.
LockedTarget read_section(const TomlValue& section);

/// The digest of a section's name and values, whatever the order of its keys.
Sha256 digest_of_values(std::string_view name, const TomlValue& section);

} // namespace lockstep
