#pragma once

#include "deploy/supply/needed.hpp"
#include "project/environment/choice.hpp"

namespace lockstep {

enum class DefaultTargets { best_fit, all };

/// The sections of the session's targets that `export` and `mirror` hand to others, of any
/// platform, sorted by name. Each must be fresh, unless `frozen`.
std::vector<LockedTarget> shared_sections(const Project& project, bool frozen,
                                          DefaultTargets by_default, const Session& session);

/// Each section with its own sources.
std::vector<deploy::SuppliedTarget> with_supplies(const std::vector<LockedTarget>& sections,
                                                  const Project& project, const Session& session);

std::vector<std::string> section_names(const std::vector<LockedTarget>& sections);

/// For what installs the section elsewhere: throws Error if the project's own environment rests on
/// something that the lock does not hold, an edited checkout or a choice given to `sync`.
void require_nothing_left_behind(const LockedTarget& section, const Project& project,
                                 const Session& session);

/// Throws Error if `--out` names a manifest or a lock.
void refuse_own_file(const fs::path& out, const Project& project);

} // namespace lockstep
