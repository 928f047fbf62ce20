#include "fetch/http/limits.hpp"

#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

Error undecodable(const std::string& reason) {
    return {ErrorCode::network, "cannot decompress the reply", {reason}};
}

Compression compression_named(std::string_view encoding) {
    if (encoding == "zstd") {
        return Compression::zstd;
    }
    if (encoding == "gzip" || encoding == "x-gzip" || encoding == "deflate") {
        return Compression::gzip;
    }
    throw undecodable(fmt::format("its encoding `{}` was not asked for", printable(encoding)));
}

} // namespace

void check_limit(std::uint64_t size, std::uint64_t limit, std::string_view what) {
    if (size > limit) {
        throw Error(ErrorCode::limit_exceeded,
                    fmt::format("{} is larger than the limit of {}", what, format_size(limit)), {},
                    "no real source sends this much; check the source's address");
    }
}

DecompressedReply::DecompressedReply(ByteStream& source, std::string_view encoding,
                                     std::uint64_t limit)
    : bytes_(source, compression_named(encoding),
             [](const char* reason) {
                 return undecodable(reason != nullptr ? to_lower(reason) : "it is cut short");
             }),
      limit_(limit) {}

std::string_view DecompressedReply::read() {
    const std::string_view piece = bytes_.read();
    check_limit(size_ += piece.size(), limit_, "the decompressed reply");
    return piece;
}

} // namespace lockstep::fetch
