#pragma once

#include <cstdint>

/// The most that a source may send, before or after decompression. docs/sources.md states them.
namespace lockstep::fetch::limits {

inline constexpr std::uint64_t page = 256'000'000;
inline constexpr std::uint64_t metadata = 32'000'000;
inline constexpr std::uint64_t zip_directory = 256'000'000;
inline constexpr std::uint64_t repodata = 4'000'000'000;
inline constexpr std::uint64_t repodata_records = 10'000'000;
inline constexpr std::uint64_t repodata_record = 4'000'000;
inline constexpr std::uint64_t file = 64'000'000'000;
inline constexpr int redirects = 20;

} // namespace lockstep::fetch::limits
