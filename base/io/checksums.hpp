#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

/// Continues the CRC-32 of zip and gzip, which starts at 0.
std::uint32_t update_crc32(std::uint32_t crc, std::string_view data);

/// In hexadecimal. Only for conda's formats, which still carry it: nothing is trusted for its MD5.
std::string md5_of_file(const std::filesystem::path& path);

} // namespace lockstep
