#pragma once

#include "cli/frame/command.hpp"

namespace lockstep::cli {

/// The help of `command`, which is typed as `path`, such as `lockstep cache prune`.
std::string help_text(const std::string& path, const Command& command, const Options& shared);

} // namespace lockstep::cli
