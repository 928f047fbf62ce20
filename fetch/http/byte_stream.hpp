#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace lockstep::fetch {

class ByteStream {
public:
    virtual ~ByteStream() = default;
    /// The next bytes, valid until the next call. Empty only at the end.
    virtual std::string_view read() = 0;
};

std::string read_all(ByteStream& stream);

/// Throws Error with the code `limit_exceeded` if `size` is above `limit`.
void check_limit(std::uint64_t size, std::uint64_t limit, std::string_view what);

/// Decompresses `source`, given as `gzip` or `zstd`, into pieces of bounded size. Reading throws
/// Error for data that is invalid, cut short or more than `limit` bytes.
std::unique_ptr<ByteStream> decompressing(ByteStream& source, std::string_view encoding,
                                          std::uint64_t limit);

} // namespace lockstep::fetch
