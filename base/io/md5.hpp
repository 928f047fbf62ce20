#pragma once

#include <filesystem>
#include <string>

namespace lockstep {

/// In hexadecimal. Only for conda's formats, which still carry it: nothing is trusted for its MD5.
std::string md5_of_file(const std::filesystem::path& path);

} // namespace lockstep
