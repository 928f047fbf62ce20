#pragma once

#include "base/reporter.hpp"
#include "packages/sources.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep {

/// Gives a solved strict target its libm. It keeps the one that it had, and stays without if it
/// was locked as strict without, unless the request upgrades `libm`: either would change results.
void lock_libm(Solution& solution, const ResolveRequest& request, Sources& sources);

/// Throws Error if a source has replaced the libm's file, unless `libm` is upgraded by name.
void reject_changed_libm(const LockedTarget& now, const LockedTarget* before,
                         const ResolveRequest& asked);

/// Adds a note if a target has just become strict, and only its lock keeps it with MKL.
void tell_of_slow_blas(Solution& solution, const ResolveRequest& request);

/// Whether the request asks for a libm that a solve of this section could give it.
bool upgrades_libm(const ResolveRequest& asked, const LockedTarget& locked);

/// Warns of a section that was not solved just now, if it is strict and has no libm.
void warn_of_missing_libm(const LockedTarget& locked, Reporter& reporter);

/// Warns if `threads` or `deterministic` is set although no target is strict.
void warn_of_idle_settings(const std::vector<TargetSpec>& targets, Reporter& reporter);

} // namespace lockstep
