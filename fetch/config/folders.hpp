#pragma once

#include "base/io/files.hpp"
#include "base/variables.hpp"

#include <optional>
#include <vector>

namespace lockstep {

// The folders that a variable or lockstep's configuration names. A variable goes before the user's
// file, and that before the system's; `no_config` leaves only the variable. `~` and `${NAME}` are
// expanded, and a relative path starts at the folder of its file, or for a variable at the current
// one. The results are absolute and need not exist. A bad setting is an Error.

/// `LOCKSTEP_ENVS_DIR`, or `envs-dir`.
std::optional<fs::path> configured_envs_dir(const Variables& variables, bool no_config);
/// `LOCKSTEP_SHARED_CACHES`, separated by colons, or the list `shared-caches`.
std::vector<fs::path> configured_shared_caches(const Variables& variables, bool no_config);

struct ConfiguredText {
    std::string text;
    std::string origin; ///< the variable, or the key and its file
};

/// The variable `name`, or else `key`, as it is written.
std::optional<ConfiguredText> configured_text(const char* name, std::string_view key,
                                              const Variables& variables, bool no_config);
/// An empty variable counts as unset, or `${SCRATCH}/envs` would be `/envs`.
fs::path expanded_folder(std::string_view written, const fs::path& base, Variables variables);

} // namespace lockstep
