#pragma once

#include "base/json.hpp"
#include "interop/import/import.hpp"
#include "project/manifest/change.hpp"

namespace lockstep {

/// A manifest with other tools' files added, not yet saved.
struct ImportedManifest {
    std::string bytes;
    std::string summary; ///< "6 requests from `requirements.txt`"
    std::vector<interop::ImportDiagnostic> remarks;
    std::vector<std::string> replaced;
    std::vector<std::string> missing;        ///< includes that could not be read
    std::vector<SecretNamer::Named> secrets; ///< for which `bytes` has names
    Json::Array files;
};

struct ImportOptions {
    std::vector<std::string> files;
    std::string python;           ///< if not empty, goes before the files' own
    interop::ImportScope parts{}; ///< the extras, groups and environment to read
    bool lock = false;
};

/// Adds the files to `manifest`, or to a new one. Tells what was changed or left behind, and adopts
/// the secrets. If a lock is to follow, throws Error for an include that is missing.
ImportedManifest import_files(const Project& project, const std::optional<std::string>& manifest,
                              const ImportOptions& options, Session& session);

struct ImportOutcome {
    ImportedManifest imported;
    ChangeOutcome change;
};

/// `lockstep import`: the same for the project around the current folder, or a new one, and saved.
ImportOutcome import_into_project(const ImportOptions& options, Session& session);

/// The name of a new project's target for this machine: `--target`, else `cpu` or `gpu`.
std::string first_target_name(const Session& session, const TargetFacts& facts);

/// The files of a folder that have the usual names of what can be imported, locks first.
std::vector<std::string> importable_files(const fs::path& folder);

} // namespace lockstep
