#pragma once

#include "base/io/files.hpp"
#include "base/os/process.hpp"

namespace lockstep::deploy {

/// The words that start a program in a SIF image, with this machine's GPUs, in the current folder.
/// The paths `shown` are bound too. Throws Error if there is no Apptainer.
std::vector<std::string> container_launcher(const fs::path& image, std::vector<fs::path> shown,
                                            const Variables& variables);

} // namespace lockstep::deploy
