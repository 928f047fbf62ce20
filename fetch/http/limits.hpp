#pragma once

#include "base/archive/decompress.hpp"

#include <cstdint>

/// The most that a source may send, before or after decompression. docs/reference/sources.md states
/// them.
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

namespace lockstep::fetch {

/// Throws Error with the code `limit_exceeded` if `size` is above `limit`.
void check_limit(std::uint64_t size, std::uint64_t limit, std::string_view what);

/// A compressed reply. Reading throws Error for data that is invalid, cut short or too large.
class DecompressedReply final : public ByteStream {
public:
    /// `encoding` is named as in HTTP. Throws Error for any but zstd and gzip.
    DecompressedReply(ByteStream& source, std::string_view encoding, std::uint64_t limit);
    std::string_view read() override;

private:
    Decompressor bytes_;
    std::uint64_t limit_;
    std::uint64_t size_ = 0;
};

} // namespace lockstep::fetch
