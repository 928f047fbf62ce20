#pragma once

#include "base/io/files.hpp"
#include "base/variables.hpp"

namespace lockstep {

/// Throws Error if the name `program` leads out of the environment at `folder` to a command of
/// another Python's packages, which would quietly work with those. A path is taken as meant.
void refuse_other_pythons_tool(const std::string& program, const fs::path& folder,
                               const Variables& variables);

} // namespace lockstep
