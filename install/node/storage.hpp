#pragma once

// install/node/ keeps copies of generations on the disk of the machine that runs them: of a tree on
// a shared file system, for a job (partial_copy), and of an environment in a single file, which
// project/environment/single_file unpacks. This file owns where they lie and when they go.
//
//     FOLDER/lockstep-UID/   private to its user, and removed once it is empty. On a shared file
//                            system its name ends in `-HOST`
//       lock                 held while anything here is made or removed
//       KEY/
//         env                a symlink to the tree, which is named as a generation is
//         use                a CopyNote, written last; the copy's programs hold a shared lock on it
//         leaving            the process ids of the Pythons that are done with the copy
//       kept/                the user's files from copies, if they could not go to the project
//
// A job's copy goes when its last program ends. A Python removes it as it exits (hook/node.py),
// since a scheduler then kills whatever is left of the step. For other programs a watcher waits.
// What a kill has left goes when the next copy is asked for.

#include "base/reporter.hpp"
#include "base/variables.hpp"
#include "install/environment/prefix.hpp"

#include <functional>

namespace lockstep {

/// lockstep's command, in no manual, through which programs enter, leave and watch a copy.
inline constexpr const char* node_command = "_node";

/// The folders to try in turn: `named`, or else the usual temporary ones that lie on a disk of this
/// machine.
std::vector<fs::path> node_folders(const std::optional<fs::path>& named,
                                   const Variables& variables);

struct CopyRequest {
    const Prefix& prefix;
    std::string generation;
    std::string variant; ///< whatever else decides the copy's files
    std::vector<fs::path> folders;
    /// Makes the tree at this prefix path and its symlink. Throws Error with the code `no_space`
    /// or `io` if another folder might do.
    std::function<void(const fs::path& link)> fill;
    /// For a child of one of its programs, a copy that is in use need not be checked again.
    bool is_for_child = false;
};

/// Finds a sound copy or makes one, marks it as used by this process and its children, and gives
/// its tree. Throws Error if no folder will take it.
fs::path take_node_copy(const CopyRequest& request, const Variables& variables, Reporter& reporter);

/// Gives `work` an empty private folder in the first of `folders` that has `bytes` free, and then
/// removes that. After a kill it goes as a copy does.
void with_node_scratch(const std::vector<fs::path>& folders, std::uint64_t bytes,
                       Reporter& reporter, const std::function<void(const fs::path&)>& work);

/// Removes the copies that ended jobs have left, and those that are of no more use.
void sweep_node(const std::vector<fs::path>& folders, const Variables& variables,
                Reporter& reporter);

/// Moves what programs have written in a copy's tree to `kept`, as its removal would.
void tidy_node_copy(const fs::path& tree, Reporter& reporter);

/// Removes the copy in the folder `KEY` unless a program uses it.
void leave_node_copy(const fs::path& copy, Reporter& reporter);
/// The same for a job's copies that this process has taken, as `bench` and `verify` do.
void leave_taken_copies();
/// Waits until the copy in the folder `KEY` is to go, and removes it.
void watch_node_copy(const fs::path& copy);

} // namespace lockstep
