#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

std::string_view program_version();
/// The running executable, with symlinks resolved.
std::filesystem::path program_path();
std::string host_name();

} // namespace lockstep
