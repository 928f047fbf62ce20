#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace lockstep {

/// Continues the CRC-32 of zip and gzip, which starts at 0.
std::uint32_t update_crc32(std::uint32_t crc, std::string_view data);

/// Decompresses raw deflate data (RFC 1951) in bounded memory. `input` gives its pieces, then empty
/// ones. The two sizes only choose the method. False if the data is damaged or cut short.
[[nodiscard]] bool inflate_stream(const std::function<std::string_view()>& input,
                                  std::uint64_t compressed_size, std::uint64_t size,
                                  const std::function<void(std::string_view)>& output);

} // namespace lockstep
