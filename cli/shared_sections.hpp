#pragma once

#include "cli/invocation.hpp"
#include "project/project.hpp"

namespace lockstep::cli {

enum class DefaultTargets { best_fit, all };

/// The sections that `export` and `mirror` hand to others, of any platform, sorted by name.
/// `--target` may be repeated or hold commas. Each must be fresh, unless there is `--frozen`.
std::vector<LockedTarget> shared_sections(Invocation& invocation, const Project& project,
                                          DefaultTargets by_default);

Option frozen_option();
std::vector<std::string> section_names(const std::vector<LockedTarget>& sections);
/// "target `cpu`", "targets `cpu` and `gpu`".
std::string sections_in_words(const std::vector<LockedTarget>& sections);

} // namespace lockstep::cli
