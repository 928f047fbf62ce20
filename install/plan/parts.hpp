#pragma once

// The steps of plan_files, in the order in which it takes them. Each has a file of its own.

#include "install/plan/file_plan.hpp"

namespace lockstep {

/// Sorts packages so that each follows its dependencies, and otherwise by name.
std::vector<StoredPackage> in_dependency_order(std::vector<StoredPackage> packages);

/// A package's members and entry points at their places, sorted by path.
std::vector<PlannedFile> place_package(const FilePlan& plan, std::size_t package);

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
void check_projects(const FilePlan& plan, const std::vector<PlannedFile>& claims);
/// The manifest lines that say which project a conda package installs.
std::string conda_names_hint(const FilePlan& plan, const std::string& conda_name,
                             const std::string& project);

/// Moves the claims that lie behind a planned symlink to where it leads. Throws Error if that is
/// outside the tree.
void follow_symlinks(const FilePlan& plan, std::vector<PlannedFile>& claims);

/// Fills the plan's files, folders and warnings. Of several claims to one path the last wins,
/// but a wheel's never over a conda package's.
void settle_claims(FilePlan& plan, std::vector<PlannedFile> claims);

/// "`numpy`", or "the environment itself".
std::string owner_in_words(const FilePlan& plan, const PlannedFile& file);

} // namespace lockstep
