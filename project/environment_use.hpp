#pragma once

#include "project/sync.hpp"

namespace lockstep {

/// Whatever a prefix holds, without any project. Throws Error if it holds nothing usable.
Environment open_environment(const Prefix& prefix);

/// The generation that the batch job of these variables used first, marked as used by this process.
/// Nothing outside a job, or before its first use.
std::optional<Environment> job_environment(const Prefix& prefix, const Variables& variables);

/// Marks the environment that `open` gives as used by this process and its children, so that it
/// stays while they run. In a batch job the result is the generation that the job used first.
Environment use_environment(const std::function<Environment()>& open, const Variables& variables);

/// What a program needs changed in `session.variables` to use an environment's generation.
VariableChanges activate(const Environment& environment, const Session& session);
/// The same for a shell, whose later programs are to get whichever generation is then current.
VariableChanges activate_shell(const Environment& environment, const Session& session);

} // namespace lockstep
