#pragma once

#include "project/environment/sync.hpp"

namespace lockstep {

/// Whatever a prefix holds, without any project. Throws Error if it holds nothing usable.
Environment open_environment(const Prefix& prefix, const Session& session);

/// One generation, marked as used. Throws Error if it is gone or incomplete.
Environment open_used_generation(const Prefix& prefix, const std::string& generation,
                                 const Session& session);

/// What is installed with the choice's groups, else whatever its prefix holds. Never syncs.
Environment installed_environment(const EnvironmentChoice& choice, const Session& session);

/// The environment that the choice means, synced if need be. After a dry run it may not exist.
Environment ready_environment(const EnvironmentChoice& choice, const Session& session);

/// The same, marked as used by this process and its children, so that it stays while they run. In
/// a batch job the result is the generation that the job used first.
Environment use_environment(const EnvironmentChoice& choice, const Session& session);

/// What a program needs changed in `session.variables` to use an environment's generation.
VariableChanges activate(const Environment& environment, const Session& session);
/// The same for a shell, whose later programs are to get whichever generation is then current.
VariableChanges activate_shell(const Environment& environment, const Session& session);

/// The command that runs Python in an environment that came from a pack, from the current folder.
std::string how_to_run(const Environment& environment, const EnvironmentChoice& choice,
                       const Session& session);

} // namespace lockstep
