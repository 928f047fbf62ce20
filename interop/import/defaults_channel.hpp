#pragma once

#include "interop/import/import.hpp"

namespace lockstep::interop {

/// Lets conda-forge stand in for Anaconda's `defaults`, unless the targets have an address for
/// that. Packages from there keep their versions and lose their builds, which conda-forge lacks.
void replace_defaults(Import& import, const std::vector<TargetSpec>& targets,
                      const std::string& file);

/// Whether a channel's name is `defaults`, or that of one of its parts.
bool is_defaults(std::string_view channel);

} // namespace lockstep::interop
