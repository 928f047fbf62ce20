#pragma once

// project/ holds every workflow: what a command does between its options and its output. A workflow
// takes an options struct and the command's Session, returns an outcome and prints nothing. It
// tells of its steps through the Session, and throws Error.
//
// The root has what all workflows share: Project, Session and ProjectTurn. Each subfolder uses only
// those above it in this list.
//
//   lock/         lock: solves the targets, and reads the metadata of source packages
//   environment/  sync, run, verify, edit and cache: which environment is meant, and its upkeep
//   manifest/     init, add, remove, import and probe; each edit is one ManifestChange
//   inspect/      list, tree, why, diff and explain, which change nothing
//   share/        fetch, pack, mirror, image and export: a lock on its way to other machines
//   jobs/         bench and submit
//
// The path of one `sync`, through sync_environment in environment/sync.cpp:
//
//   1. choose_locked_target picks the target and reads its section of the lock, which must match
//      the manifest. A project without a lock gets its first one from lock/.
//   2. Meanwhile EarlyQuickCheck looks, on other threads, for files that the prefix has lost.
//   3. If the prefix's generation is whole and has the section's digest, nothing is installed.
//   4. Otherwise install/ builds a generation from the target's sources, or from a PackSource, and
//      switches the prefix to it.
//   5. Either way, old generations that nothing uses are removed.

#include "base/io/files.hpp"
#include "lockfiles/lock/lock.hpp"
#include "lockfiles/manifest/manifest.hpp"

namespace lockstep {

/// The Python of a new project, and of a machine that names none.
inline constexpr const char* default_python = "3.12";

/// The folder that holds a manifest, a lock or both.
class Project {
public:
    /// Its manifest is its pyproject.toml if that has `[tool.lockstep]`, and else lockstep.toml.
    explicit Project(fs::path directory);
    Project(fs::path directory, ManifestFile manifest_file)
        : directory_(std::move(directory)), manifest_file_(std::move(manifest_file)) {}

    /// The nearest folder at or above `start` with a manifest or a lock. Throws Error if it has
    /// both kinds of manifest.
    static std::optional<Project> try_find(const fs::path& start);

    const fs::path& directory() const { return directory_; }
    const ManifestFile& manifest_file() const { return manifest_file_; }
    fs::path manifest_path() const { return directory_ / manifest_file_.name; }
    fs::path lock_path() const { return directory_ / "lockstep.lock"; }
    bool has_manifest() const { return fs::exists(manifest_path()); }
    /// The manifest's path from the current folder, for the place of a fault.
    std::string shown_manifest() const;

    /// Reads `bytes` as this project's manifest.
    Manifest manifest_of(std::string_view bytes) const;
    // Each throws Error if the file is absent or invalid.
    Manifest read_manifest() const;
    /// The same from the bytes by which a pyproject.toml was recognised, which spares a shared
    /// file system a trip. Only for a project that has just been found, and never before an edit.
    Manifest manifest_as_found() const;
    Lock read_lock() const;
    /// Nothing if there is no lock.
    std::optional<Lock> read_lock_if_present() const;
    /// The same with no section but that of `target`, which is much quicker.
    std::optional<Lock> read_one_section(const std::string& target) const;

private:
    fs::path directory_;
    ManifestFile manifest_file_;
    std::optional<std::string> found_pyproject_;
};

/// A target's name as the manifest spells it. Throws Error if there is no such target; "" stays.
std::string target_named(const Manifest& manifest, const std::string& name);

/// "target `cpu`", "targets `cpu` and `gpu`".
std::string targets_in_words(const std::vector<std::string>& names);
inline std::string python_or_blank(const LockedTarget& target) {
    return target.python ? target.python->str() : "";
}
/// Relative if the path lies in the current folder.
std::string shown_path(const fs::path& path);
/// "`a`, `b` and `c`", without passwords.
std::string quoted_in_words(const std::vector<std::string>& words);

} // namespace lockstep
