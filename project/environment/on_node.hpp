#pragma once

// Programs on a copy of their environment that lies on their own machine; see
// install/node/storage.hpp. Under `run`, variables let their children find or make that copy on
// any node: LOCKSTEP_STAGED names the generation, LOCKSTEP_STAGED_BY lockstep, and
// LOCKSTEP_STAGED_IN the job with its folder.

#include "project/environment/sync.hpp"

namespace lockstep {

/// An environment in a single file as this machine's tree of it, which is unpacked if need be and
/// marked as used. Any other is given back as it is.
Environment unpacked(Environment environment, const Session& session);

/// What tells children of the generation `origin`, and of the folder that the user has named.
VariableChanges copy_variables(const fs::path& origin, const std::optional<fs::path>& folder,
                               const Variables& variables);

/// How a program of an activated environment is to be started.
struct Start {
    std::vector<std::string> command;
    std::optional<fs::path> program; ///< the file for `command[0]`, if it has been found
    Variables variables;
};

/// Sends a Python that starts in a batch job to the node's copy of a tree on a shared file system,
/// and its descendants to theirs. Where no copy can be made, the start stays as it is.
Start staged(Start start, const Environment& environment, const Session& session);

/// Becomes `program`, a file in a generation's `bin`, on this machine's copy. The start-up hook and
/// the scripts of a single file come here.
[[noreturn]] void enter_node_copy(const fs::path& program,
                                  const std::vector<std::string>& arguments,
                                  const Session& session);

} // namespace lockstep
