#pragma once

// The steps of plan_files, in the order in which it takes them. Each has a file of its own.

#include "base/error.hpp"
#include "install/plan/file_plan.hpp"
#include "install/plan/precedence.hpp"

namespace lockstep {

/// Sorts packages so that each follows its dependencies, and otherwise by name.
std::vector<StoredPackage> in_dependency_order(std::vector<StoredPackage> packages);

/// A package's members and entry points at their places, sorted by path.
std::vector<PlannedFile> place_package(const FilePlan& plan, std::size_t package);

/// Where two packages have different code for one Python module, takes that module out of the files
/// of the one that loses. If nothing tells which that is, gives the error and takes out nothing.
std::optional<Error> settle_modules(FilePlan& plan, const TreeRequest& request,
                                    const Precedence& precedence,
                                    std::vector<std::vector<PlannedFile>>& parts);
/// How to make the files of these packages win.
std::string preference_hint(const TreeRequest& request, const std::vector<std::string>& names);

/// Takes headers, static libraries, test suites and terminfo out of the files that each of the
/// plan's packages has placed, and out of the `RECORD`s that conda packages bring. A test suite
/// stays if the code that stays imports it.
///
/// A generation's name says only that it is slim, so what is left out must not change.
void slim_down(const FilePlan& plan, std::vector<std::vector<PlannedFile>>& parts);

// Each adds to the `files` of a package the records by which its own installer knows it.
void add_wheel_records(const FilePlan& plan, std::size_t package, std::vector<PlannedFile>& files);
void add_conda_record(const FilePlan& plan, std::size_t package, std::vector<PlannedFile>& files);

/// The files that belong to no package: a venv's, conda's history and `EXTERNALLY-MANAGED`.
std::vector<PlannedFile> environment_files(const FilePlan& plan, const TreeRequest& request);
PlannedFile conda_history(const FilePlan& plan, const TargetSpec& spec);

/// Checks the name mapping of the lock against the projects that conda packages really hold.
void check_projects(const FilePlan& plan, const LockedTarget& target,
                    const std::vector<PlannedFile>& claims);
/// Whether the file belongs to a top-level module with the project's name.
bool is_in_module_of(const FilePlan& plan, const PlannedFile& file, const std::string& project);
/// The manifest lines that say which projects a conda package installs.
std::string conda_names_hint(const ManifestFile& manifest, const std::string& conda_name,
                             const std::vector<std::string>& projects);

/// Moves the claims that lie behind a planned symlink to where it leads. Throws Error if that is
/// outside the tree.
void follow_symlinks(const FilePlan& plan, std::vector<PlannedFile>& claims);

/// Fills the plan's files and folders. Of several claims to one path, that with precedence wins,
/// else a conda package's over a wheel's, else the last.
void settle_claims(FilePlan& plan, const TreeRequest& request, const Precedence& precedence,
                   std::vector<PlannedFile> claims);
bool same_bytes(const PlannedFile& a, const PlannedFile& b);

/// Fills the plan's scripts. Throws Error for one that is not allowed, skipped or known to be
/// needless.
void choose_link_scripts(FilePlan& plan, const TreeRequest& request);

/// "`numpy`", or "the environment itself".
std::string owner_in_words(const FilePlan& plan, const PlannedFile& file);

} // namespace lockstep
