#pragma once

// The resolver finds the best set of conda packages, wheels and source packages for one target, or
// explains why there is none. It does no I/O of its own and runs no package's code: it asks
// `Sources` and a `SourceReader`. Each part below includes only those above it.
//
//   interface/   What a caller hands in and gets back: ResolveRequest, Solution, Conflict.
//   candidates/  `Rules` arranges a request for look-ups. A `Graph` holds each `Package` that the
//                request has reached, with its ranked `Candidate`s, and loads their dependencies
//                on demand.
//   solve/       A `Search` encodes the loaded candidates as clauses, solves, loads what was chosen
//                and solves again. An `Attempt` repeats a search as it learns of direct URLs and
//                of what conda's builds get round, and `solve_sparing_old_sdists` repeats attempts.
//                Their `Picks` become a section of the lock in `write_solution`.
//   explain/     For a graph without a solution, `Trials` find the fewest requests that conflict
//                and the changes that help. Their core is worded as a `Story`.
//   resolve      Solves for each Python ABI in turn.
//   lagging_shards
//                Repeats a solve with a channel's whole repodata where its shards lag.
//   torch/       `resolve_target`, which commands call: it runs `resolve` once for each source
//                that may have the target's build of torch, and tries out remedies for a conflict.
//   align/       Solves several targets again until their versions agree.
//   keep/        Solves one again until it has the versions that a merge or a command asks for.
//
// A *preference* is what the previous lock held, and gives way where it no longer fits. A *pin* is
// a row of the manifest's pins tables, and never gives way. A *stand-in* meets a wheel requirement
// with conda's build of the project, whose conda packages are its *twins*.

#include "base/reporter.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep {

/// Solves one target over conda packages and wheels together. The solution is the best one in a
/// fixed order of decisions, so it does not depend on what was cached or how fast it arrived.
/// Throws Error only if a source cannot answer about a package that the result depends on.
Resolution resolve(const ResolveRequest& request, Sources& sources, Reporter& reporter);

/// The same, but no index is asked about the `withheld` projects. Gives nothing if one is needed.
std::optional<Resolution> resolve_without(const std::set<std::string>& withheld,
                                          const ResolveRequest& request, Sources& sources,
                                          Reporter& reporter);

} // namespace lockstep
