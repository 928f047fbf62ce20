#pragma once

#include "cli/frame/command.hpp"

#include <string>
#include <vector>

namespace lockstep::cli {

// Hints for what people type out of habit from pip, uv and conda. Each is "" if there is none.

/// For `words`, whose first is no subcommand of `parent` or is a misspelt one.
std::string instead_of_command(const Command& parent, std::vector<std::string> words);
/// For an option of `pip install` or `conda env create`.
std::string instead_of_option(const Command& command, const std::string& option);
/// For a package's name, given to a command that takes none.
std::string instead_of_naming(const Command& command, const std::string& name);

} // namespace lockstep::cli
