#pragma once

#include "base/json.hpp"
#include "cli/invocation.hpp"
#include "project/turn.hpp"

namespace lockstep::cli {

/// A manifest's bytes before and after an edit.
struct ManifestChange {
    std::optional<std::string> before; ///< nothing if there was no manifest
    std::string after;
    std::string done;       ///< what to say once it is saved: "Added `numpy` to lockstep.toml"
    std::string would_do;   ///< the same for `--dry-run`, after "Would"
    Json::Object details{}; ///< further members of the `--json` result
    bool syncs = false;     ///< whether this machine's environment follows, if it exists
};

/// The manifest's path from the current folder, for messages.
std::string manifest_name(const Project& project);

/// The project's manifest as it is on disk. Throws Error if there is none.
std::string manifest_bytes(const Project& project);

/// The manifest's spelling of `--target`, or "". `LOCKSTEP_TARGET` does not count: it is set for a
/// whole shell, and must not quietly narrow an edit.
std::string edited_target(const Invocation& invocation, const Project& project);

/// Saves the manifest alone, in the turn in which it was read. Throws Error if another program,
/// such as an editor, has changed it meanwhile.
void save_manifest(const Project& project, const ManifestChange& change);

/// Locks the new manifest unless `--no-lock` was given, then saves both files or neither, and
/// reports. Honours `--dry-run` and `--json`. Ends `turn`, in which the manifest was read.
void lock_and_save(Invocation& invocation, const Project& project, const ManifestChange& change,
                   ProjectTurn& turn);

/// "`a`, `b` and `c`", without passwords.
std::string requests_in_words(const std::vector<std::string>& requests);

} // namespace lockstep::cli
