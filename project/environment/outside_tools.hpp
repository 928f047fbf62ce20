#pragma once

#include "base/io/files.hpp"
#include "base/variables.hpp"

namespace lockstep {

/// find_program for the environment at `folder`, without a needless lookup among pip's stand-ins.
std::optional<fs::path> find_command(const std::string& program, const fs::path& folder,
                                     const Variables& variables);

/// Throws Error if the program that `command` starts, itself or through a launcher such as `srun`,
/// is not in the environment at `folder` but a command of another Python's packages, which would
/// quietly work with those. A path is taken as meant.
void refuse_other_pythons_tool(const std::vector<std::string>& command, const fs::path& folder,
                               const Variables& variables);

} // namespace lockstep
