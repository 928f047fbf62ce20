#pragma once

#include "cli/invocation.hpp"
#include "project/environment_use.hpp"

namespace lockstep::cli {

// What the commands that use an environment have in common.

/// `--locked` and `--frozen`.
std::vector<Option> lock_trust_options();
/// Those and `--prefix`.
std::vector<Option> environment_options();
EnvironmentChoice environment_choice(const Invocation& invocation);

/// Outside any project, the environment that `sync --from` left in a `.lockstep` around here.
std::optional<Prefix> prefix_without_project(const Invocation& invocation);

/// environment_options and `--no-sync`: those that ready_environment reads.
std::vector<Option> use_options();
/// The environment that the options mean, synced if need be. Says nothing if it was up to date.
/// Under `--dry-run` it may not exist.
Environment ready_environment(Invocation& invocation);
/// The same for this process to use: see use_environment.
Environment environment_for_program(Invocation& invocation);

/// The prefix that the options mean, for commands that never sync it.
Prefix installed_prefix(const Invocation& invocation);
/// `lockstep COMMAND`, with this invocation's `--prefix` and `--target`.
std::string command_for_same_environment(const Invocation& invocation, std::string command);

/// Tells the user, on stderr, what a sync did.
void report_sync(Invocation& invocation, const SyncOutcome& outcome);
/// The same facts for `--json`.
Json sync_summary(const SyncOutcome& outcome);

/// "nothing to download", "2 packages (3.4 MB) downloaded".
std::string downloads_in_words(std::size_t packages, std::uint64_t bytes, bool dry_run);
/// An option's value. Throws Error if it is empty.
fs::path required_path(const Invocation& invocation, std::string_view option);
/// Relative if the path lies in the current folder.
std::string shown_path(const fs::path& path);

} // namespace lockstep::cli
