#pragma once

#include "interop/import/import.hpp"

namespace lockstep::interop {

// pylock.toml, uv.lock, pixi.lock, conda-lock.yml and explicit lists. Each function takes text
// that decode_text has made, tells the formats apart by content alone, and throws an Error with
// `file` and the line for a lock that is invalid.

/// Also true for the lock of a tool that is not supported, which the others then refuse by name.
bool is_lock(std::string_view text);

/// The platforms that a lock was made for. Empty if it serves any, as a uv.lock does.
std::vector<Platform> platforms_of_lock(std::string_view text, const std::string& file);

/// The requests, sources and Python that lead to the lock's packages, and a pin for each of them.
Import import_lock(std::string_view text, const std::string& file, const ImportScope& scope);

} // namespace lockstep::interop
