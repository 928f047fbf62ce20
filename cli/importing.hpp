#pragma once

#include "cli/manifest_change.hpp"
#include "interop/import/import.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"

namespace lockstep::cli {

inline constexpr const char* default_python = "3.12";

/// A manifest with other tools' files added, not yet saved.
struct ImportedManifest {
    std::string bytes;
    std::string summary; ///< "6 requests from `requirements.txt`"
    std::vector<interop::Remark> remarks;
    std::vector<std::string> replaced;
    std::vector<std::string> missing;        ///< includes that could not be read
    std::vector<SecretNamer::Named> secrets; ///< for which `bytes` has names
    Json::Array files;
};

/// The name of a new project's target for this machine: `--target`, else `cpu` or `gpu`.
std::string first_target_name(const Invocation& invocation, const TargetFacts& facts);

/// Adds `files` to `manifest`, or to a new one. `python`, if not empty, goes before the files' own.
/// Reads `--target` and the options that choose a part of a file.
ImportedManifest import_files(const Invocation& invocation, const Project& project,
                              const std::optional<std::string>& manifest,
                              const std::vector<std::string>& files, const std::string& python);

/// Prints what was changed or left behind, and adopts the secrets. With `will_lock`, throws Error
/// if an include is missing.
void report_import(Invocation& invocation, const ImportedManifest& imported, bool will_lock);

/// The members that an import adds to a `--json` result.
Json::Object import_details(const ImportedManifest& imported);

/// Throws Error for a `requirements.txt` or a lone version among packages: an index may well have a
/// stranger's package of that name.
void reject_mistaken_requests(const std::vector<std::string>& requests);

/// The files of a folder that have the usual names of what can be imported, locks first.
std::vector<std::string> importable_files(const fs::path& folder);

} // namespace lockstep::cli
