#pragma once

#include "base/json.hpp"
#include "interop/import/import.hpp"
#include "project/manifest/change.hpp"
#include "project/manifest/first_targets.hpp"

namespace lockstep {

/// A manifest with other tools' files added, not yet saved.
struct ImportedManifest {
    std::string bytes;
    std::string summary; ///< "6 requests from `requirements.txt`"
    std::vector<interop::ImportDiagnostic> remarks;
    std::vector<std::string> replaced;
    std::vector<SecretNamer::Named> secrets; ///< for which `bytes` has names
    Json::Array files;
    bool is_empty = true;                         ///< the files name no package and set nothing
    std::vector<std::string> default_groups{};    ///< those that the files or the options make so
    std::vector<std::string> groups_on_request{}; ///< their other groups
};

struct ImportOptions {
    std::vector<std::string> files;
    std::string python;           ///< if not empty, goes before the files' own
    interop::ImportScope parts{}; ///< the extras, groups and environment to read
    bool lock = false;
    bool skip_unsupported = false; ///< go on without what cannot be carried over
};

/// Adds the files to `manifest`, or to a new one. Tells what was changed or left behind, and adopts
/// the secrets. Throws one Error for all that cannot be carried over.
ImportedManifest import_files(const Project& project, const std::optional<std::string>& manifest,
                              const ImportOptions& options, Session& session);

struct ImportOutcome {
    ImportedManifest imported;
    ChangeOutcome change;
};

/// `lockstep import`: the same for the project around the current folder, or a new one, and saved.
ImportOutcome import_into_project(const ImportOptions& options, Session& session);

/// The files of a folder that have the usual names of what can be imported, locks first.
std::vector<std::string> importable_files(const fs::path& folder);

} // namespace lockstep
