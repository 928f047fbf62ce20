#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// The names in a folder, sorted. Nothing, with `errno` set, if it cannot be opened.
std::optional<std::vector<std::string>> try_names_in(const std::filesystem::path& folder);
/// The same, with no names for such a folder.
std::vector<std::string> names_in(const std::filesystem::path& folder);

} // namespace lockstep
