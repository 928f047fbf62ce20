#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep {

/// The names in a folder, sorted. None if it is absent or cannot be read.
std::vector<std::string> names_in(const std::filesystem::path& folder);

} // namespace lockstep
