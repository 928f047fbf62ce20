#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

std::string_view program_version();
/// The running executable, with symlinks resolved.
std::filesystem::path program_path();
std::string host_name();

/// The files of the benchmark's LibTorch runner, which lie beside the program or in
/// `../libexec/lockstep`. Empty if this build has none.
std::vector<std::filesystem::path> libtorch_runner_files();

} // namespace lockstep
